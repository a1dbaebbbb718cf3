"""What a paper reports of maximum-likelihood fits: errors, intervals, tests and information criteria."""

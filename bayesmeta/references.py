"""The works that a methods section cites, other than those of one family."""

KELLEN_KLAUER = (
    "Kellen, D., & Klauer, K. C. (2015). Signal detection and threshold modeling of confidence-rating ROCs: "
    "A critical test with minimal assumptions. Psychological Review, 122(3), 542-557."
)
NUTS = (
    "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively setting path lengths in Hamiltonian "
    "Monte Carlo. Journal of Machine Learning Research, 15, 1593-1623."
)
WALNUTS = (
    "Bou-Rabee, N., Carpenter, B., Kleppe, T. S., & Liu, S. (2026). The within-orbit adaptive leapfrog no-U-turn "
    "sampler. Journal of Machine Learning Research, 27(113), 1-64."
)
NUTPIE = (
    "Seyboldt, A., Carlson, E. L., & Carpenter, B. (2026). Preconditioning Hamiltonian Monte Carlo by minimizing "
    "Fisher divergence. arXiv:2603.18845."
)
R_HAT = (
    "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, folding, and "
    "localization: An improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16(2), 667-718."
)
LOO = (
    "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out "
    "cross-validation and WAIC. Statistics and Computing, 27(5), 1413-1432."
)
BRIDGE = (
    "Meng, X.-L., & Wong, W. H. (1996). Simulating ratios of normalizing constants via a simple identity: A "
    "theoretical exploration. Statistica Sinica, 6(4), 831-860."
)
ANNEALING = "Neal, R. M. (2001). Annealed importance sampling. Statistics and Computing, 11(2), 125-139."

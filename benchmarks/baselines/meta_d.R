# Baseline: hierarchical meta-d' in JAGS, two chains on two cores.
# Usage, from this folder: Rscript meta_d.R CONFIDENCE_DATABASE.csv
suppressMessages({library(rjags); library(posterior); library(parallel)})
data <- read.csv(commandArgs(TRUE)[1])
L <- max(data$Confidence)
K <- 2 * L + 1
counts <- with(data, table(Subj_idx, Stimulus, factor((Response - 1) * L + Confidence, 1:(2 * L))))
gaps <- log(expm1(diff(1.3 * qnorm(0.5 + (0:(L - 1)) / (2 * L)))))
centre <- c(0, 0, 1, gaps, gaps)
inputs <- list(N = nrow(counts), K = K, L = L, counts = unclass(counts), trials = apply(counts, 1:2, sum),
               zero = rep(0, K), identity = diag(K), centre = centre)
warmup <- 4000
draws <- 12000
run <- function(seed) {
  start <- list(mu = centre + c(1, rep(0, K - 1)), eta = rep(0.5, K), .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed)
  model <- jags.model("meta_d.jags", inputs, start, n.adapt = warmup, quiet = TRUE)
  coda.samples(model, c("mu", "sigma"), draws, progress.bar = "none")[[1]]
}
seconds <- system.time(chains <- mclapply(1:2, run, mc.cores = 2))[["elapsed"]]
ess <- min(summarise_draws(as_draws_array(mcmc.list(chains)), "ess_bulk")$ess_bulk)
cat(sprintf('{"seconds": %.1f, "worst_ess": %.0f}\n', seconds, ess))

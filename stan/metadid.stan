// Meta-analysis across designs. Each study is a block of readings,
//
//     y ~ normal(X b, S + Z G Z')
//
// with its own effect, trend and imbalance integrated out. Designs, options and priors are all data.
// docs/model.md derives it, and metadid_core/model/likelihood.py has the same steps in NumPy.
functions {
  #include functions/blocks.stan
  #include functions/likelihood.stan
  #include functions/coordinates.stan
}
data {
  int<lower=1> K, N, P, L;  // studies, readings, locations, spreads
  array[K] int<lower=1> sizes;  // readings come study after study
  vector[N] y;
  matrix[N, P] X;  // loadings on the locations b
  matrix[N, L] Z;  // loadings on the study's own departures: its effect first, then its trend
  vector[pair_count(sizes)] S;  // each study's lower triangle, row by row

  // Ratios: readings that are divided by 1 + the study's trend
  array[N] int<lower=0, upper=1> divided;
  matrix[K, P] trend_X;

  // Multipliers scale the first columns of X, which make up the mean effect.
  int<lower=0> Q, effect_columns;
  matrix[N, Q] membership;

  int<lower=0, upper=1> robust, correlated;
  int<lower=1> J;
  vector[J] mixing_steps;

  vector[P] location_prior_mean, location_prior_sd;
  array[L] int<lower=0, upper=1> spread_is_cauchy;
  vector[L] spread_location, spread_scale;
  real multiplier_meanlog, multiplier_sdlog;
  real<lower=0> nu_shape, nu_rate, lkj_eta;

  // These only steer the sampler.
  vector[L] spread_typical;
  vector[K] guide_divisors;
  matrix[P + 1, P + 1] guide_moments;
}
transformed data {
  int T = rows(S);
  array[K + 1] int starts = block_starts(sizes);
  array[T, 3] int pairs = block_pairs(starts);
  array[N] int diagonals = diagonal_places(pairs, N);
  matrix[T, L * L] ZZ = pair_products(Z, pairs);
  vector[N] effect = Z[ : , 1];
  vector[T] guide_S = add_sampling(zeros_vector(T), S, pairs, divided, guide_divisors);
  int has_ratios = sum(divided) > 0;
}
parameters {
  vector<multiplier=inv_sqrt(1 + K / 5.0)>[L] spread_raw;  // about its posterior SD, which shortens warm-up
  vector[robust] nu_raw;
  vector<lower=-1, upper=1>[correlated] correlation;
  vector<lower=0>[Q] multipliers;
  vector[P] location_raw;
}
transformed parameters {
  // A change of coordinates, which leaves the posterior as it is.
  vector[L] spreads = positive_jacobian(spread_raw, spread_typical);
  vector[robust] nu = 2 + positive_jacobian(nu_raw, rep_vector(10, robust));
  vector[P] locations;
  {
    matrix[L, L] guide_G = between_covariance(spreads, correlation);
    vector[T] guide_covariance = guide_S + ZZ * to_vector(guide_G);
    vector[T] guide_root = block_cholesky(guide_covariance, starts);
    vector[Q > 0 ? N : 0] factors = Q > 0 ? exp(membership * log(multipliers)) : zeros_vector(0);
    locations = locations_jacobian(location_raw, X, y, factors, effect_columns, guide_root, starts, nu, effect,
                                   guide_moments);
  }
}
model {
  // Arguments are named values, since the compiler would repeat an expression at each use.
  matrix[L, L] G = between_covariance(spreads, correlation);
  vector[T] between = ZZ * to_vector(G);
  vector[K] divisors = 1 + trend_X * locations;
  vector[T] covariance = add_sampling(between, S, pairs, divided, divisors);
  vector[N] residual = y - expected(X, locations, effect_columns, membership, multipliers);

  // Each block is normal ...
  vector[T] root = block_cholesky(covariance, starts);
  vector[N] whitened = whiten(root, residual, starts);
  target += std_normal_lupdf(whitened) - sum(log(root[diagonals]));

  // ... but for the heavy tails of a Student-t effect, which widen an outlier's covariance ...
  if (robust) {
    real own_variance = G[1, 1] * (1 - dot_self(correlation));
    vector[K] extra = heavy_tails_lp(whitened, root, effect, own_variance, nu[1], mixing_steps, starts);
    if (has_ratios) {
      covariance += extra[pairs[ : , 3]] .* ZZ[ : , 1];
      root = block_cholesky(covariance, starts);
      whitened = whiten(root, residual, starts);
    }
  }

  // ... and for the divisor of a ratio.
  if (has_ratios) {
    vector[N] with_trend = Z * G[ : , 2];
    target += ratio_terms(residual, whitened, covariance, root, with_trend, G[2, 2], divisors, S, divided, starts,
                          diagonals);
  }

  locations ~ normal(location_prior_mean, location_prior_sd);
  spreads ~ spread_prior(spread_is_cauchy, spread_location, spread_scale);
  multipliers ~ lognormal(multiplier_meanlog, multiplier_sdlog);
  nu ~ gamma(nu_shape, nu_rate);
  target += (lkj_eta - 1) * sum(log1m(square(correlation)));
}

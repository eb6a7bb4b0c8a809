// Meta-analysis across designs. Each study is a block of contrasts,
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
  int<lower=1> K, N, P, L;  // studies, contrasts, coefficients, spreads
  array[K] int<lower=1> sizes;  // contrasts come study after study
  vector[N] y;
  matrix[N, P] X;  // loadings on the coefficients b
  matrix[N, L] Z;  // loadings on the study's own departures: its effect first, then its trend
  vector[pair_count(sizes)] S;  // each study's lower triangle, row by row
  int<lower=0, upper=1> has_trend;

  // Overdispersed counts have one more spread, whose square times DD is added to S.
  int<lower=0, upper=1> overdispersed;
  vector[pair_count(sizes)] DD;

  // Several rows of a study. These labels are equal where contrasts come from rows with one trend, or one start.
  array[N] int trend_of, start_of;
  int<lower=0, upper=2> H;  // shares to estimate: the effect's, then the trend's
  real<lower=0, upper=1> start_share;

  // Ratios: contrasts that are divided by 1 + their trend. The studies with any come first.
  int<lower=0, upper=K> with_ratios;
  array[N] int<lower=0, upper=1> divided;
  matrix[N, P] divisor_X;
  vector[N] divisor_signs;  // how a ratio's divisor moves with the study's trend; 0 for other contrasts
  vector[N] same_trend;  // the share of the study's ratios that have this contrast's trend

  // Multipliers scale the first columns of X, which make up the mean effect.
  int<lower=0> Q, effect_columns;
  matrix[N, Q] membership;

  int<lower=0, upper=1> robust, correlated;
  int<lower=1> J;
  vector[J] mixing_steps;

  vector[P] coefficient_prior_mean, coefficient_prior_sd;
  matrix[P, P] prior_whitening;  // makes the standardised coefficients independent
  int<lower=0, upper=P> gap;  // the coefficient, if any, whose prior SD is a multiple of the SD of effect plus trend
  array[L + overdispersed] int<lower=0, upper=1> spread_is_cauchy;
  vector[L + overdispersed] spread_location, spread_scale;
  real multiplier_meanlog, multiplier_sdlog;
  real<lower=0> nu_shape, nu_rate, lkj_eta, lkj_lean, share_a, share_b;

  // These only steer the sampler.
  int<lower=1> D;  // parameters
  vector[D] point_center;
  matrix[D, D] point_root;  // the Cholesky factor of their coordinates' approximate posterior covariance
  vector[L + overdispersed] spread_typical;
  vector[2] trend_loading;
  vector[2] repeats;
  vector[N] guide_divisors;
  matrix[N, P + 1] guide_table;  // [X y], with the ratios made linear
  matrix[P + 1, P + 1] guide_moments;
  real<lower=0> guide_count;
  vector[P + 1] guide_divisor;
  array[2] matrix[P + 1, P + 1] guide_terms;
}
transformed data {
  int T = rows(S);
  array[K + 1] int starts = block_starts(sizes);
  array[T, 3] int pairs = block_pairs(starts);
  array[N] int diagonals = diagonal_places(pairs, N);
  int kinships = H > 0 ? 4 : 1;
  matrix[T, kinships * L * L] ZZ = pair_products(Z, pairs, trend_of, start_of, kinships);
  vector[N] effect = Z[ : , 1];
  vector[T] effect_pairs = effect[pairs[ : , 1]] .* effect[pairs[ : , 2]];
  vector[T] guide_S = add_sampling(zeros_vector(T), S, pairs, divided, guide_divisors);
  int has_ratios = with_ratios > 0;
  int N_ratio = starts[with_ratios + 1] - 1;
  int T_ratio = pair_count(sizes[ : with_ratios]);
  array[with_ratios + 1] int ratio_starts = starts[ : with_ratios + 1];
  array[T_ratio, 3] int ratio_pairs = pairs[ : T_ratio];
  matrix[N_ratio, L] ratio_Z = Z[ : N_ratio];
  array[5] int ends = cumulative_sum({L + overdispersed, robust, correlated, H, Q});  // of the parts of a point
}
parameters {
  vector[D] standard;
}
transformed parameters {
  // A change of coordinates, which leaves the posterior as it is. `point` is as in the live engine.
  vector[D] point = point_center + point_root * standard;
  vector[L + overdispersed] spreads = positive_jacobian(point[ : ends[1]], spread_typical);
  vector[robust] nu = 2 + positive_jacobian(point[ends[1] + 1 : ends[2]], rep_vector(10, robust));
  vector[correlated] correlation = lower_upper_bound_jacobian(2 * point[ends[2] + 1 : ends[3]], -1, 1);
  vector[H] shares = lower_upper_bound_jacobian(point[ends[3] + 1 : ends[4]], 0, 1);
  vector[Q] multipliers = lower_bound_jacobian(point[ends[4] + 1 : ends[5]], 0);
  for (h in 1 : H) {
    spreads[h] *= within_jacobian(shares[h], repeats[h]);
  }
  if (correlated) {
    real stretch = stretch_jacobian(spreads, correlation[1], trend_loading);
    spreads[1 : 2] *= stretch;
  }
  vector[P] coefficients;
  {
    matrix[L, L] guide_sources = source_loadings(spreads[ : L], correlation);
    vector[cols(ZZ)] guide_G = between_rows(guide_sources, shares, start_share, has_trend);
    vector[T] guide_covariance = guide_S + ZZ * guide_G;
    if (overdispersed) {
      guide_covariance += square(spreads[L + 1]) * DD;
    }
    matrix[P + 1, P + 1] known = guide_moments;
    if (gap) {
      known[gap, gap] += inv_square(coefficient_prior_sd[gap] * change_sd(guide_sources));
    }
    vector[T] guide_root = block_cholesky(guide_covariance, starts);
    vector[Q > 0 ? N : 0] factors = Q > 0 ? exp(membership * log(multipliers)) : zeros_vector(0);
    vector[P] scores = tail(point, P);
    coefficients = coefficients_jacobian(scores, guide_table, factors, effect_columns, guide_root, starts, nu,
                                         effect, known, guide_count, guide_divisor, guide_terms);
  }
}
model {
  // Arguments are named values, since the compiler would repeat an expression at each use.
  matrix[L, L] sources = source_loadings(spreads[ : L], correlation);
  vector[cols(ZZ)] G = between_rows(sources, shares, start_share, has_trend);
  vector[T] between = ZZ * G;
  if (overdispersed) {
    between += square(spreads[L + 1]) * DD;
  }
  vector[has_ratios ? N : 0] divisors = has_ratios ? 1 + divisor_X * coefficients : zeros_vector(0);
  vector[T] covariance = add_sampling(between, S, pairs, divided, divisors);
  vector[N] residual = y - expected(X, coefficients, effect_columns, membership, multipliers);

  // Each block is normal ...
  vector[T] root = block_cholesky(covariance, starts);
  vector[N] whitened = whiten(root, residual, starts);
  target += std_normal_lupdf(whitened) - sum(log(root[diagonals]));

  // ... but for the heavy tails of a Student-t effect, which widen an outlier's covariance ...
  if (robust) {
    real own_variance = square(sources[1, 1]) * (H > 0 ? shares[1] : 1);
    vector[K] extra = heavy_tails_lp(whitened, root, effect, own_variance, nu[1], mixing_steps, starts);
    if (has_ratios) {
      covariance += extra[pairs[ : , 3]] .* effect_pairs;
      root = block_cholesky(covariance, starts);
      whitened = whiten(root, residual, starts);
    }
  }

  // ... and for the divisor of a ratio.
  if (has_ratios) {
    vector[N_ratio] with_trend = ratio_Z * sources[ : , 2];
    real trend_share = H > 1 ? shares[2] : 1;
    target += ratio_terms(residual, whitened, covariance, root, with_trend, spreads[2], trend_share, same_trend,
                          divisors, divisor_signs, S, divided, ratio_starts, ratio_pairs, diagonals);
  }

  vector[P] prior_sd = coefficient_prior_sd;
  if (gap) {
    prior_sd[gap] *= change_sd(sources);
  }
  vector[P] scores = prior_whitening * ((coefficients - coefficient_prior_mean) ./ prior_sd);
  target += std_normal_lupdf(scores) - sum(log(prior_sd));
  shares ~ beta(share_a, share_b);
  spreads ~ spread_prior(spread_is_cauchy, spread_location, spread_scale);
  multipliers ~ lognormal(multiplier_meanlog, multiplier_sdlog);
  nu ~ gamma(nu_shape, nu_rate);
  target += (lkj_eta - 1) * sum(log1m(square(correlation))) + lkj_lean * sum(log1m(correlation));
}

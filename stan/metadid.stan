// Meta-analysis of partly observed 2 x 2 experiments. Options and priors are data, so nothing recompiles.
//
// Each study has an effect reading, and perhaps a trend reading and a start reading. Its own theta, beta and
// gamma are integrated out. The density is taken one reading at a time: start, then trend, then effect.
functions {
  #include functions/coordinates.stan
  #include functions/densities.stan
}
data {
  int<lower=1> K;  // studies
  vector[K] effect_reading, trend_reading, start_reading;
  // Sampling (co)variances 11, 12, 13, 22, 23 and 33, as coefficients of 1, rho and rho^2 for a missing rho
  array[6] matrix[K, 3] sampling;
  real<lower=-1, upper=1> assumed_rho;
  vector[K] signs;  // -1 where lower is better
  vector[K] trend_shifts;

  // Sets of studies
  int<lower=0> n_sees_start, n_sees_trend, n_adds_trend, n_adds_imbalance, n_ratio;
  array[n_sees_start] int sees_start;
  array[n_sees_trend] int sees_trend;
  array[n_adds_trend] int adds_trend;  // the effect reading is theta + beta
  array[n_adds_imbalance] int adds_imbalance;  // it is theta + gamma
  array[n_ratio] int ratio;  // it is divided by 1 + beta
  array[K - n_ratio] int linear;

  // Between-study SDs, that of the effect first
  int<lower=1> S;
  array[S] int<lower=0, upper=1> spread_is_cauchy;
  vector[S] spread_location, spread_scale, spread_typical;

  // Pools: population means of trends, imbalances, baselines and correlations. B + 1 stands for none.
  int<lower=0> B;
  vector[B] pool_prior_mean, pool_prior_sd;
  array[B] int<lower=1, upper=S> pool_spread;
  array[B + 1] int pool_first;  // where each pool's direct readings begin
  vector[pool_first[B + 1] - 1] pool_values, pool_variances;
  array[K] int<lower=1, upper=B + 1> trend_pool, start_pool;
  int<lower=1, upper=B + 1> rho_pool;

  // The mean effect
  int<lower=1> P;
  matrix[K, P] x;
  vector[P] coefficient_prior_mean, coefficient_prior_sd;
  int<lower=0> Q;
  matrix[K, Q] membership;
  real multiplier_meanlog, multiplier_sdlog;

  int<lower=0, upper=1> robust, correlated;
  real<lower=0> nu_shape, nu_rate, lkj_eta;

  int<lower=1> G, J;
  vector[G] nodes, weights;  // Gauss-Hermite, for a standard normal
  vector[J] mixing_steps;  // of log(lambda), for a Student-t as normals with variance tau^2 / lambda
}
transformed data {
  matrix[P * P, K] products;
  for (k in 1 : K) {
    products[ : , k] = to_vector(x[k]' * x[k]);
  }
}
parameters {
  vector[S] spread_raw;
  vector[robust] nu_raw;
  vector<lower=-1, upper=1>[correlated] correlation;
  vector<lower=0>[Q] multipliers;
  vector[B] pool_raw;
  vector[P] coefficient_raw;
}
transformed parameters {
  vector[S] spreads = positive_jacobian(spread_raw, spread_typical);
  vector[robust] nu = 2 + positive_jacobian(nu_raw, rep_vector(10, robust));
  vector[B] pool_means;
  vector[P] coefficients;
  real log_likelihood = 0;
  {
    real tau = spreads[1];
    real rho = assumed_rho;
    for (b in 1 : B) {
      int first = pool_first[b];
      int last = pool_first[b + 1] - 1;
      vector[last - first + 1] variances = pool_variances[first : last] + square(spreads[pool_spread[b]]);
      pool_means[b] = pool_mean_jacobian(pool_raw[b], pool_values[first : last], variances,
                                         pool_prior_mean[b], pool_prior_sd[b]);
      if (b == rho_pool) {
        log_likelihood += sum(normal_terms(pool_values[first : last] - pool_means[b], variances));
        rho = dot_product(weights, tanh(pool_means[b] + spreads[pool_spread[b]] * nodes));
      }
    }

    vector[B + 1] means = append_row(pool_means, 0);
    vector[B + 1] sds = append_row(spreads[pool_spread], 0);
    vector[K] trend = means[trend_pool] + trend_shifts;
    vector[K] trend_variance = square(sds)[trend_pool];
    vector[K] start = means[start_pool];
    vector[K] start_variance = square(sds)[start_pool];
    vector[K] link = signs .* (sum(correlation) * tau * sds)[trend_pool];  // cov(theta, beta)

    // The effect reading and its variance apart from tau^2, corrected step by step
    vector[3] powers = [1, rho, square(rho)]';
    vector[K] estimate = effect_reading;
    vector[K] noise = sampling[1] * powers;
    vector[n_ratio] ratio_error = noise[ratio];
    vector[K] trend_residual = trend_reading - trend;
    vector[K] trend_total = sampling[4] * powers + trend_variance;
    vector[K] effect_with_trend = sampling[2] * powers + link;

    if (n_sees_start > 0) {
      array[n_sees_start] int i = sees_start;
      vector[n_sees_start] residual = start_reading[i] - start[i];
      vector[n_sees_start] total = sampling[6, i] * powers + start_variance[i];
      vector[n_sees_start] with_effect = sampling[3, i] * powers;
      vector[n_sees_start] with_trend = sampling[5, i] * powers;
      vector[n_sees_start] effect_gain = with_effect ./ total;
      vector[n_sees_start] trend_gain = with_trend ./ total;
      log_likelihood += normal_lpdf(residual | 0, sqrt(total));
      estimate[i] -= effect_gain .* residual;
      noise[i] -= effect_gain .* with_effect;
      trend_residual[i] -= trend_gain .* residual;
      trend_total[i] -= trend_gain .* with_trend;
      effect_with_trend[i] -= effect_gain .* with_trend;
    }
    if (n_sees_trend > 0) {
      array[n_sees_trend] int i = sees_trend;
      vector[n_sees_trend] gain = effect_with_trend[i] ./ trend_total[i];
      log_likelihood += normal_lpdf(trend_residual[i] | 0, sqrt(trend_total[i]));
      estimate[i] -= gain .* trend_residual[i];
      noise[i] -= gain .* effect_with_trend[i];
    }
    estimate[adds_trend] -= trend[adds_trend];
    noise[adds_trend] += trend_variance[adds_trend] + 2 * link[adds_trend];
    estimate[adds_imbalance] -= start[adds_imbalance];
    noise[adds_imbalance] += start_variance[adds_imbalance];

    // A ratio is linearised only to place the coefficients; its likelihood below is exact.
    vector[n_ratio] y = effect_reading[ratio];
    vector[n_ratio] w_mean = 1 + trend[ratio];
    vector[n_ratio] w_variance = trend_variance[ratio];
    vector[n_ratio] slope = link[ratio] ./ w_variance;
    vector[n_ratio] given_w = start_variance[ratio] - slope .* link[ratio];
    vector[n_ratio] w = positive_mode(w_mean, w_variance, 1);
    estimate[ratio] = y .* w - slope .* (w - w_mean) - start[ratio];
    noise[ratio] = given_w + ratio_error .* square(w) + square(y - slope) .* w_variance;

    vector[K] factor = Q > 0 ? signs .* exp(membership * log(multipliers)) : signs;
    coefficients = coefficients_jacobian(coefficient_raw, x, products, estimate ./ factor,
                                         square(factor) ./ (noise + square(tau)), nu,
                                         coefficient_prior_mean, coefficient_prior_sd);
    vector[K] mean_effect = factor .* (x * coefficients);
    vector[K - n_ratio] residual = estimate[linear] - mean_effect[linear];
    vector[n_ratio] numerator = mean_effect[ratio] + start[ratio];

    if (robust) {
      vector[J] log_lambda = mixing_steps * sqrt(2 / nu[1]);
      vector[J] log_shares = log_softmax(nu[1] / 2 * (log_lambda - exp(log_lambda)));
      matrix[K, J] terms;
      for (j in 1 : J) {
        real v = square(tau) / exp(log_lambda[j]);
        terms[linear, j] = log_shares[j] + normal_terms(residual, noise[linear] + v);
        terms[ratio, j] = log_shares[j] + ratio_terms(effect_reading[ratio], ratio_error, numerator, given_w + v,
                                                      slope, w_mean, w_variance, nodes, weights);
      }
      log_likelihood += sum_over_mixtures(terms);
    } else {
      log_likelihood += normal_lpdf(residual | 0, sqrt(noise[linear] + square(tau)));
      log_likelihood += sum(ratio_terms(effect_reading[ratio], ratio_error, numerator, given_w + square(tau),
                                        slope, w_mean, w_variance, nodes, weights));
    }
  }

  real log_prior = normal_lpdf(coefficients | coefficient_prior_mean, coefficient_prior_sd)
                   + normal_lpdf(pool_means | pool_prior_mean, pool_prior_sd)
                   + lognormal_lpdf(multipliers | multiplier_meanlog, multiplier_sdlog)
                   + gamma_lpdf(nu | nu_shape, nu_rate)
                   + (lkj_eta - 1) * sum(log1m(square(correlation)));
  for (s in 1 : S) {
    log_prior += spread_prior(spreads[s], spread_is_cauchy[s], spread_location[s], spread_scale[s]);
  }
}
model {
  target += log_likelihood + log_prior;
}

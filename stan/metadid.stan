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
  // The readings' sampling (co)variances, each as the three coefficients that at_rho takes
  array[K, 3] real s11, s12, s13, s22, s23, s33;
  real<lower=-1, upper=1> assumed_rho;
  vector[K] signs;  // -1 where lower is better
  vector[K] trend_shifts;
  array[K] int<lower=0, upper=1> sees_trend, sees_start;
  // The effect reading is theta + beta; is theta + gamma; is divided by 1 + beta
  array[K] int<lower=0, upper=1> adds_trend, adds_imbalance, is_ratio;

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
  array[G] real nodes, weights;  // Gauss-Hermite, for a standard normal
  vector[J] mixing_steps;  // of log(lambda), for a Student-t as normals with variance tau^2 / lambda
}
transformed data {
  int components = robust ? J : 1;
  matrix[P * P, K] products;
  for (k in 1 : K) {
    products[ : , k] = to_vector(x[k]' * x[k]);
  }
  array[G] real log_weights;
  for (g in 1 : G) {
    log_weights[g] = log(weights[g]) - std_normal_lpdf(nodes[g]);
  }
}
parameters {
  vector<multiplier=inv_sqrt(1 + K / 5.0)>[S] spread_raw;  // about its posterior SD, which shortens warm-up
  vector[robust] nu_raw;
  vector<lower=-1, upper=1>[correlated] correlation;
  vector<lower=0>[Q] multipliers;
  vector[B] pool_raw;
  vector[P] coefficient_raw;
}
transformed parameters {
  vector[S] spreads;
  vector[robust] nu;
  vector[B] pool_means;
  vector[P] coefficients;
  real log_likelihood = 0;
  {
    for (s in 1 : S) {
      spreads[s] = positive_jacobian(spread_raw[s], spread_typical[s]);
    }
    real tau2 = square(spreads[1]);

    // Each pool's mean, its variance, and the covariance of theta with its members
    array[B + 1] real means = rep_array(0.0, B + 1);
    array[B + 1] real variances = means;
    array[B + 1] real links = means;
    real rho = assumed_rho;
    for (b in 1 : B) {
      int first = pool_first[b];
      int last = pool_first[b + 1] - 1;
      real spread = spreads[pool_spread[b]];
      variances[b] = square(spread);
      links[b] = correlated ? correlation[1] * spreads[1] * spread : 0;
      means[b] = pool_mean_jacobian(pool_raw[b], variances[b], pool_values[first : last],
                                    pool_variances[first : last], pool_prior_mean[b], pool_prior_sd[b]);
      pool_means[b] = means[b];
      if (b == rho_pool) {
        for (i in first : last) {
          log_likelihood += normal_term(pool_values[i] - means[b], pool_variances[i] + variances[b]);
        }
        rho = 0;
        for (g in 1 : G) {
          rho += weights[g] * tanh(means[b] + nodes[g] * spread);
        }
      }
    }

    // Correct each effect reading for trend and imbalance. Its noise is its variance apart from tau^2.
    vector[K] estimates, noises;
    array[K] real gain, slope, w_mean, w_typical, given_w;  // of ratios only
    for (k in 1 : K) {
      int t = trend_pool[k];
      int u = start_pool[k];
      real estimate = effect_reading[k];
      real noise = at_rho(s11[k], rho);
      real link = signs[k] > 0 ? links[t] : -links[t];
      real trend_residual, trend_total, effect_with_trend;
      if (sees_trend[k]) {
        trend_residual = trend_reading[k] - means[t];
        trend_total = at_rho(s22[k], rho) + variances[t];
        effect_with_trend = at_rho(s12[k], rho) + link;
      }
      if (sees_start[k]) {
        real residual = start_reading[k] - means[u];
        real total = at_rho(s33[k], rho) + variances[u];
        real with_effect = at_rho(s13[k], rho);
        real effect_gain = with_effect / total;
        log_likelihood += normal_term(residual, total);
        estimate -= effect_gain * residual;
        noise -= effect_gain * with_effect;
        if (sees_trend[k]) {
          real with_trend = at_rho(s23[k], rho);
          real trend_gain = with_trend / total;
          trend_residual -= trend_gain * residual;
          trend_total -= trend_gain * with_trend;
          effect_with_trend -= effect_gain * with_trend;
        }
      }
      if (sees_trend[k]) {
        real effect_gain = effect_with_trend / trend_total;
        log_likelihood += normal_term(trend_residual, trend_total);
        estimate -= effect_gain * trend_residual;
        noise -= effect_gain * effect_with_trend;
      } else if (adds_trend[k]) {
        estimate -= means[t] + trend_shifts[k];
        noise += variances[t] + 2 * link;
      } else if (is_ratio[k]) {
        // Linearised for now, to place the coefficients. The exact term follows below.
        slope[k] = link / variances[t];  // of theta on beta
        gain[k] = estimate - slope[k];
        w_mean[k] = 1 + means[t];
        w_typical[k] = positive_mode(w_mean[k], variances[t], 1);
        given_w[k] = variances[u] - slope[k] * link;
        estimate = gain[k] * w_typical[k] + slope[k] * w_mean[k] - means[u];
        noise = given_w[k] + noise * square(w_typical[k]) + square(gain[k]) * variances[t];
      } else if (adds_imbalance[k]) {
        estimate -= means[u];
        noise += variances[u];
      }
      estimates[k] = estimate;
      noises[k] = noise;
    }

    // Normal heterogeneity has one component; a Student-t is a weighted sum of several.
    vector[components] effect_variances = rep_vector(tau2, components);
    vector[components] log_shares = rep_vector(0, components);
    if (robust) {
      nu[1] = 2 + positive_jacobian(nu_raw[1], 10);
      vector[J] log_lambda = mixing_steps * sqrt(2 / nu[1]);
      effect_variances = tau2 ./ exp(log_lambda);
      log_shares = log_softmax(nu[1] / 2 * (log_lambda - exp(log_lambda)));
    }

    vector[K] factor = Q > 0 ? signs .* exp(membership * log(multipliers)) : signs;
    coefficients = coefficients_jacobian(coefficient_raw, x, products, estimates ./ factor,
                                         square(factor) ./ (noises + tau2), nu,
                                         coefficient_prior_mean, coefficient_prior_sd);
    vector[K] mean_effect = factor .* (x * coefficients);

    array[components] real terms;
    for (k in 1 : K) {
      real residual = estimates[k] - mean_effect[k];
      for (j in 1 : components) {
        terms[j] = log_shares[j] + normal_term(residual, noises[k] + effect_variances[j]);
      }
      if (is_ratio[k]) {
        real goal = mean_effect[k] + means[start_pool[k]] - slope[k] * w_mean[k];
        // Components below 0.03% of the largest keep their linearised term, which halves the time.
        real negligible = max(terms) - 8;
        for (j in 1 : components) {
          if (terms[j] > negligible) {
            terms[j] = log_shares[j] + ratio_term(gain[k], goal, given_w[k] + effect_variances[j], s11[k, 1],
                                                  w_mean[k], variances[trend_pool[k]], w_typical[k], nodes,
                                                  log_weights);
          }
        }
      }
      log_likelihood += robust ? log_sum_exp(terms) : terms[1];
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

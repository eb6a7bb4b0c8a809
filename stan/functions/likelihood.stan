// The steps of the density. `root` is the Cholesky factor of `covariance`, and `whitened` is root \ residual.

/** Turns independent standard sources into a row's departures. The effect follows the trend as far as they correlate. */
matrix source_loadings(vector spreads, vector correlation) {
  matrix[rows(spreads), rows(spreads)] sources = diag_matrix(spreads);
  for (r in correlation) {
    sources[1, 1] = sqrt(1 - square(r)) * spreads[1];
    sources[1, 2] = r * spreads[1];
  }
  return sources;
}

/** The SD of effect plus trend. */
real change_sd(matrix sources) {
  return hypot(sources[1, 1], sources[1, 2] + sources[2, 2]);
}

/**
 * The entries of G between two rows of a study that have in common: nothing more, their trend, their start, or
 * both, being one row. A table of single rows has only the last.
 */
vector between_rows(matrix sources, vector shares, data real start_share, int has_trend) {
  int L = rows(sources);
  if (rows(shares) == 0) {
    return to_vector(tcrossprod(sources));
  }
  matrix[L * L, 4] G;
  for (same_start in 0 : 1) {
    for (same_trend in 0 : 1) {
      vector[L] alike = rep_vector(same_start ? 1 : start_share, L);
      alike[1] = same_trend && same_start ? 1 : shares[1];
      if (has_trend) {
        alike[2] = same_trend || rows(shares) < 2 ? 1 : shares[2];
      }
      G[ : , 1 + same_trend + (same_start ? 2 : 0)] = to_vector(diag_post_multiply(sources, alike) * sources');
    }
  }
  return to_vector(G);
}

/** X b, with each contrast's mean effect scaled by its multipliers. */
vector expected(data matrix X, vector coefficients, int effect_columns, data matrix membership, vector multipliers) {
  vector[rows(X)] means = X * coefficients;
  if (rows(multipliers) > 0) {
    means += expm1(membership * log(multipliers)) .* (X[ : , : effect_columns] * coefficients[ : effect_columns]);
  }
  return means;
}

/** Z G Z' + S. A ratio's noise is scaled by its mean divisor. */
vector add_sampling(vector between, data vector S, array[,] int pairs, array[] int divided, vector divisors) {
  vector[rows(between)] covariance;
  for (entry in 1 : rows(between)) {
    int i = pairs[entry, 1];
    int j = pairs[entry, 2];
    if (divided[i] || divided[j]) {
      covariance[entry] = fma(S[entry], divisors[i] * divisors[j], between[entry]);
    } else {
      covariance[entry] = between[entry] + S[entry];
    }
  }
  return covariance;
}

/**
 * Turns the normal density into that of a Student-t effect: a mixture of normals, each of which adds to the
 * effect's variance. Returns the one addition that gives each study the mixture's mean precision.
 *
 * @param own_variance The squared scale of the part of the effect that the trend does not explain
 */
vector heavy_tails_lp(vector whitened, vector root, data vector effect, real own_variance, real nu,
                      data vector mixing_steps, array[] int starts) {
  int J = rows(mixing_steps);
  vector[J] log_lambda = mixing_steps * sqrt(2 / nu);
  vector[J] log_shares = log_softmax(nu / 2 * (log_lambda - exp(log_lambda)));
  vector[J] additions = own_variance * expm1(-log_lambda);
  vector[rows(effect)] whitened_effect = whiten(root, effect, starts);
  vector[size(starts) - 1] extra;
  array[J] real terms, narrowing;
  for (k in 1 : size(starts) - 1) {
    real information = block_dot(whitened_effect, whitened_effect, starts, k);
    real half_misfit = 0.5 * square(block_dot(whitened_effect, whitened, starts, k)) / information;
    for (j in 1 : J) {
      narrowing[j] = inv(fma(additions[j], information, 1));
      terms[j] = fma(0.5, log(narrowing[j]), log_shares[j]) - half_misfit * narrowing[j];
    }
    target += half_misfit + log_sum_exp(terms);
    extra[k] = (inv(dot_product(softmax(to_vector(terms)), to_vector(narrowing))) - 1) / information;
  }
  return extra;
}

/** E[max(w, 0)] for a normal w. */
real positive_part(real m, real s) {
  return m > 5 * s ? m : m * Phi(m / s) + s * exp(std_normal_lpdf(m / s));
}

/**
 * What the normal blocks leave out of ratios: the Jacobian w = 1 + trend, and that the noise is scaled by this w and
 * not by the mean divisor. Both are integrated over t, the standard score of each study's ratios' average trend.
 *
 * @param with_trend Each contrast's covariance with the standard score of its own row's trend
 */
real ratio_terms(vector residual, vector whitened, vector covariance, vector root, vector with_trend, real trend_sd,
                 real trend_share, data vector same_trend, vector divisors, data vector divisor_signs, data vector S,
                 array[] int divided, array[] int starts, array[,] int pairs, array[] int diagonals) {
  array[3] real nodes = {-sqrt(3), 0, sqrt(3)};
  array[3] real node_weights = {1, 4, 1};
  int K = size(starts) - 1;
  int N = rows(with_trend);
  int T = size(pairs);

  vector[N] with_t;
  vector[K] spread, divisor;
  for (k in 1 : K) {
    int ratios = sum(divided[starts[k] : starts[k + 1] - 1]);
    real alike = 0;
    divisor[k] = 0;
    for (i in starts[k] : starts[k + 1] - 1) {
      if (divided[i]) {
        alike += same_trend[i] / ratios;
        divisor[k] += divisors[i] / ratios;
      }
    }
    real narrowing = sqrt(fma(trend_share, 1 - alike, alike));
    spread[k] = trend_sd * narrowing;
    for (i in starts[k] : starts[k + 1] - 1) {
      with_t[i] = with_trend[i] * fma(trend_share, 1 - same_trend[i], same_trend[i]) / narrowing;
    }
  }
  vector[N] whitened_t = whiten(root, with_t, starts);
  vector[K] t_mean, t_sd;
  for (k in 1 : K) {
    t_mean[k] = block_dot(whitened_t, whitened, starts, k);
    t_sd[k] = sqrt(1 - block_dot(whitened_t, whitened_t, starts, k));
  }
  vector[T] noiseless;
  for (entry in 1 : T) {
    int i = pairs[entry, 1];
    int j = pairs[entry, 2];
    noiseless[entry] = covariance[entry] - with_t[i] * with_t[j] - S[entry] * divisors[i] * divisors[j];
  }

  array[K, 3] real terms;
  vector[K] size_of_w = zeros_vector(K);
  for (g in 1 : 3) {
    vector[N] w, rest;
    for (k in 1 : K) {
      real t = fma(nodes[g], t_sd[k], t_mean[k]);
      real moved = spread[k] * t;
      terms[k, g] = fma(-0.5, square(t), 0.5 * square(nodes[g]) + log(node_weights[g]));
      size_of_w[k] += node_weights[g] * abs(divisor[k] + moved);
      for (i in starts[k] : starts[k + 1] - 1) {
        w[i] = fma(divisor_signs[i], moved, divisors[i]);
        rest[i] = residual[i] - with_t[i] * t;
      }
    }
    vector[T] given = add_sampling(noiseless, S, pairs, divided, w);
    vector[T] given_root = block_cholesky(given, starts);
    vector[N] misfit = whiten(given_root, rest, starts);
    for (k in 1 : K) {
      for (i in starts[k] : starts[k + 1] - 1) {
        terms[k, g] += fma(-0.5, square(misfit[i]), log(abs(w[i]) / given_root[diagonals[i]]));
      }
    }
  }

  real total = 0.5 * dot_self(whitened[ : N]) + sum(log(root[diagonals[ : N]]));  // less the normal blocks
  for (k in 1 : K) {
    real positive = positive_part(fma(spread[k], t_mean[k], divisor[k]), spread[k] * t_sd[k]) / size_of_w[k];
    total += log_sum_exp(terms[k]) + log(t_sd[k] * positive);
  }
  return total;
}

/** Half-Cauchy, or a normal cut off at zero; without their constants. */
real spread_prior_lpdf(vector spreads, array[] int is_cauchy, vector location, vector scale) {
  real total = 0;
  for (l in 1 : rows(spreads)) {
    real distance = square((spreads[l] - location[l]) / scale[l]);
    total -= is_cauchy[l] ? log1p(distance) : 0.5 * distance;
  }
  return total;
}

// The steps of the density. `root` is the Cholesky factor of `covariance`, and `whitened` is root \ residual.

/** G. Only the effect and the trend can be correlated. */
matrix between_covariance(vector spreads, vector correlation) {
  matrix[rows(spreads), rows(spreads)] G = diag_matrix(square(spreads));
  for (r in correlation) {
    G[1, 2] = r * spreads[1] * spreads[2];
    G[2, 1] = G[1, 2];
  }
  return G;
}

/** X b, with each reading's mean effect scaled by its multipliers. */
vector expected(data matrix X, vector locations, int effect_columns, data matrix membership, vector multipliers) {
  vector[rows(X)] means = X * locations;
  if (rows(multipliers) > 0) {
    means += expm1(membership * log(multipliers)) .* (X[ : , : effect_columns] * locations[ : effect_columns]);
  }
  return means;
}

/** Z G Z' + S. A ratio's noise is scaled by its mean divisor. */
vector add_sampling(vector between, data vector S, array[,] int pairs, array[] int divided, vector divisors) {
  vector[rows(S)] covariance;
  for (entry in 1 : rows(S)) {
    int power = divided[pairs[entry, 1]] + divided[pairs[entry, 2]];
    if (power == 0) {
      covariance[entry] = between[entry] + S[entry];
    } else {
      covariance[entry] = fma(S[entry], pow(divisors[pairs[entry, 3]], power), between[entry]);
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
  return m > 6 * s ? m : m * Phi(m / s) + s * exp(std_normal_lpdf(m / s));
}

/**
 * What the block leaves out of a ratio, given the study's readings: the Jacobian w = 1 + trend, and that the
 * noise is scaled by this w and not by the mean divisor. The second is averaged over three values of w.
 *
 * @param with_trend Each reading's covariance with its study's trend
 */
real ratio_terms(vector residual, vector whitened, vector covariance, vector root, vector with_trend,
                 real trend_variance, vector divisors, data vector S, array[] int divided, array[] int starts,
                 array[] int diagonals) {
  array[3] real nodes = {-sqrt(3), 0, sqrt(3)};
  array[3] real node_weights = {1, 4, 1};
  vector[rows(residual)] whitened_trend = whiten(root, with_trend, starts);
  real total = 0;
  int k = 0;
  for (i in 1 : rows(residual)) {
    k += i == starts[k + 1];
    if (divided[i]) {
      real w_mean = divisors[k] + block_dot(whitened_trend, whitened, starts, k);
      real w_sd = sqrt(trend_variance - block_dot(whitened_trend, whitened_trend, starts, k));
      real slope = with_trend[i] / trend_variance;
      real taken = covariance[diagonals[i]] - slope * with_trend[i];  // the variance given w, in the block
      real noiseless = taken - S[diagonals[i]] * square(divisors[k]);
      real intercept = fma(slope, divisors[k], residual[i]);
      real rescaled = 0;
      real weights = 0;
      for (g in 1 : 3) {
        real w = fma(nodes[g], w_sd, w_mean);
        real weight = node_weights[g] * abs(w);
        real narrowing = taken / fma(S[diagonals[i]], square(w), noiseless);
        real gain = 0.5 * square(intercept - slope * w) / taken * (1 - narrowing);
        rescaled = fma(weight * sqrt(narrowing), exp(fmin(gain, 700)), rescaled);
        weights += weight;
      }
      total += log(positive_part(w_mean, w_sd) * rescaled / weights);
    }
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

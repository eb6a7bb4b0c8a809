// Log densities with one element a study, and the integrals inside them.

vector normal_terms(vector residuals, vector variances) {
  return -0.5 * (square(residuals) ./ variances + log(2 * pi() * variances));
}

/** The sum over studies of log(sum(exp(row))). */
real sum_over_mixtures(matrix terms) {
  real total = 0;
  for (k in 1 : rows(terms)) {
    total += log_sum_exp(terms[k]);
  }
  return total;
}

/** Where w^power * normal(w | m, v) peaks on w > 0. */
vector positive_mode(vector m, vector v, int power) {
  return 0.5 * (m + sqrt(square(m) + 4 * power * v));
}

/**
 * Post-only readings on the relative scale, y = (theta + gamma) / w + error with w = 1 + beta, by
 * Gauss-Hermite quadrature in log(w) around the peak of the integrand.
 *
 * Given w, y * w has mean m + slope * (w - w_mean) and variance v + error_variance * w^2.
 */
vector ratio_terms(data vector y, vector error_variance, vector m, vector v, vector slope, vector w_mean,
                   vector w_variance, data vector nodes, data vector weights) {
  int K = rows(y);
  vector[K] gain = y - slope;
  vector[K] goal = m - slope .* w_mean;
  vector[K] pull = gain ./ (v + error_variance .* square(positive_mode(w_mean, w_variance, 1)));
  vector[K] spread = inv(inv(w_variance) + pull .* gain);
  vector[K] peak = positive_mode(spread .* (w_mean ./ w_variance + pull .* goal), spread, 2);
  vector[K] width = inv_sqrt(2 + square(peak) ./ spread);
  vector[rows(nodes)] log_weights = log(weights) + 0.5 * square(nodes);

  vector[K] log_integral;
  for (k in 1 : K) {
    vector[rows(nodes)] log_w2 = (2 * width[k]) * nodes;
    vector[rows(nodes)] w = peak[k] * exp(width[k] * nodes);
    vector[rows(nodes)] total = v[k] + error_variance[k] * square(w);
    vector[rows(nodes)] misfit = square(w - w_mean[k]) / w_variance[k] + square(gain[k] * w - goal[k]) ./ total;
    log_integral[k] = log_sum_exp(log_weights + log_w2 - 0.5 * (misfit + log(total)));
  }
  return log_integral + log(square(peak) .* width ./ sqrt(2 * pi() * w_variance));
}

/** The prior of a between-study SD, without its constant: half-Cauchy, or a normal cut off at zero. */
real spread_prior(real tau, int is_cauchy, real location, real scale) {
  real z2 = square((tau - location) / scale);
  return is_cauchy ? -log1p(z2) : -0.5 * z2;
}

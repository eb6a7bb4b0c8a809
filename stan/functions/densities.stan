// One study's log density, and the integrals inside it. Scalars, since short vectors cost more than they save.

real normal_term(real residual, real variance) {
  return fma(-0.5, square(residual) / variance + log(variance), -0.5 * log(2 * pi()));
}

/** A sampling (co)variance, from its coefficients of 1, rho and rho^2 for a correlation that is missing. */
real at_rho(data array[] real coefficients, real rho) {
  if (coefficients[2] == 0 && coefficients[3] == 0) {
    return coefficients[1];
  }
  return fma(fma(coefficients[3], rho, coefficients[2]), rho, coefficients[1]);
}

/** Where w^power * normal(w | m, v) peaks on w > 0. */
real positive_mode(real m, real v, int power) {
  return 0.5 * (m + sqrt(fma(4.0 * power, v, square(m))));
}

/**
 * A post-only reading on the relative scale, y = (theta + gamma) / w + error with w = 1 + beta, by
 * Gauss-Hermite quadrature in log(w) around the peak of the integrand.
 *
 * Given w, the residual gain * w - goal has mean 0 and variance v + error_variance * w^2.
 *
 * @param w_typical The w at which that variance is taken when placing the nodes
 * @param log_weights Of the nodes, for integrating over the whole line
 */
real ratio_term(real gain, real goal, real v, real error_variance, real w_mean, real w_variance, real w_typical,
                data array[] real nodes, data array[] real log_weights) {
  real w_precision = inv(w_variance);
  real pull = gain / fma(error_variance, square(w_typical), v);
  real spread = inv(fma(pull, gain, w_precision));
  real peak = positive_mode(spread * fma(pull, goal, w_mean * w_precision), spread, 2);
  real width = inv_sqrt(2 + square(peak) / spread);
  real minus_goal = -goal;

  array[size(nodes)] real terms;
  for (g in 1 : size(nodes)) {
    real w = nodes[g] == 0 ? peak : peak * exp(nodes[g] * width);
    real total = fma(error_variance, square(w), v);
    real residual = fma(gain, w, minus_goal);
    real deviance = fma(square(w - w_mean), w_precision, fma(residual, residual / total, log(total)));
    terms[g] = fma(-0.5, deviance, fma(2 * nodes[g], width, log_weights[g]));
  }
  return log_sum_exp(terms) + log(square(peak) * width * sqrt(w_precision)) - log(2 * pi());
}

/** The prior of a between-study SD, without its constant: half-Cauchy, or a normal cut off at zero. */
real spread_prior(real tau, int is_cauchy, real location, real scale) {
  real z2 = square((tau - location) / scale);
  return is_cauchy ? -log1p(z2) : -0.5 * z2;
}

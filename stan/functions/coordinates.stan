// Coordinates in which the posterior is close to a standard normal, so that few leapfrog steps are needed.

/** A positive value, typical * Phi(u) / Phi(-u). Unlike exp(u), it makes both tails of an SD normal. */
real positive_jacobian(real u, real typical) {
  real tail_area = erfc(u / sqrt2());
  jacobian += -0.5 * square(u) - 2 * log(tail_area);
  return typical * erfc(-u / sqrt2()) / tail_area;
}

/** A population mean, z standard errors from the weighted mean of its readings and its prior. */
real pool_mean_jacobian(real z, real tau2, data vector values, data vector variances, real prior_mean,
                        real prior_sd) {
  real precision = inv_square(prior_sd);
  real total = prior_mean * precision;
  for (i in 1 : rows(values)) {
    real weight = inv(variances[i] + tau2);
    precision += weight;
    total = fma(weight, values[i], total);
  }
  jacobian += -0.5 * log(precision);
  return total / precision + z / sqrt(precision);
}

/**
 * Regression coefficients, z standard errors from their weighted least squares values.
 *
 * @param products Column k holds the outer product of row k of x with itself
 * @param nu Empty for normal effects; with a Student-t, outliers are weighted down first
 */
vector coefficients_jacobian(vector z, data matrix x, data matrix products, vector estimates, vector weights,
                             vector nu, data vector prior_mean, data vector prior_sd) {
  int P = rows(z);
  vector[rows(x)] w = weights;
  matrix[P, P] root;
  vector[P] half_solved;
  for (pass in 0 : 3 * rows(nu)) {
    if (pass > 0) {
      vector[rows(x)] residuals = estimates - x * mdivide_right_tri_low(half_solved', root)';
      w = (nu[1] + 1) ./ (nu[1] ./ weights + square(residuals));
    }
    root = cholesky_decompose(add_diag(to_matrix(products * w, P, P), inv_square(prior_sd)));
    half_solved = mdivide_left_tri_low(root, ((w .* estimates)' * x)' + prior_mean ./ square(prior_sd));
  }
  jacobian += -sum(log(diagonal(root)));
  return mdivide_right_tri_low((half_solved + z)', root)';
}

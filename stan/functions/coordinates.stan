// Coordinates in which the posterior is close to a standard normal, so that few leapfrog steps are needed.

/** Positive values, typical * Phi(u) / Phi(-u). Unlike exp(u), it makes both tails of an SD normal. */
vector positive_jacobian(vector u, data vector typical) {
  vector[rows(u)] values;
  for (i in 1 : rows(u)) {
    real tail_area = erfc(u[i] / sqrt2());
    jacobian += -0.5 * square(u[i]) - 2 * log(tail_area);
    values[i] = typical[i] * erfc(-u[i] / sqrt2()) / tail_area;
  }
  return values;
}

/** Scales a spread so that its coordinate is the part within studies, as far as these have many rows. */
real within_jacobian(real share, data real repeats) {
  jacobian += -0.5 * log1m(repeats * share);
  return inv_sqrt(1 - repeats * share);
}

/** Scales the spreads of effect and trend, so that the effect contrasts vary alike whatever their correlation. */
real stretch_jacobian(vector spreads, real r, data vector loading) {
  real linked = 2 * loading[1] * r * spreads[1] * spreads[2] / (square(spreads[1]) + loading[2] * square(spreads[2]));
  jacobian += -log1p(linked);
  return inv_sqrt(1 + linked);
}

/**
 * The coefficients, z standard errors from their generalised least squares values.
 *
 * @param factors Of the first columns of X; empty if there are no multipliers
 * @param nu Empty for normal effects; with a Student-t, outlying effects are weighted down first
 * @param known What the priors add to the moments [X y]' V^-1 [X y]
 * @param count, divisor, terms The ratios' Jacobian, as `Jacobian` in metadid_core/engines/conditional.py explains
 */
vector coefficients_jacobian(vector z, data matrix Xy, vector factors, int effect_columns, vector root,
                             array[] int starts, vector nu, data vector effect, matrix known,
                             data real count, data vector divisor, data array[] matrix terms) {
  int P = rows(z);
  int K = size(starts) - 1;
  matrix[rows(Xy), P + 1] table;
  for (p in 1 : P + 1) {
    if (rows(factors) > 0 && p <= effect_columns) {
      vector[rows(Xy)] column = factors .* Xy[ : , p];
      table[ : , p] = whiten(root, column, starts);
    } else {
      table[ : , p] = whiten(root, Xy[ : , p], starts);
    }
  }
  matrix[P + 1, P + 1] moments = crossprod(table) + known;
  matrix[P, P] factor = cholesky_decompose(symmetrize_from_lower_tri(moments[ : P,  : P]));
  vector[P] half_solved = mdivide_left_tri_low(factor, moments[ : P, P + 1]);

  if (count > 0) {
    vector[P] half = mdivide_left_tri_low(factor, divisor[ : P]);
    real center = dot_product(half, half_solved) - divisor[P + 1];
    real u = hypot(center / 2 + sqrt(square(center) / 4 + count * dot_self(half)), 0.5);
    moments += terms[1] * inv(u) + terms[2] * inv_square(u);
    factor = cholesky_decompose(symmetrize_from_lower_tri(moments[ : P,  : P]));
    half_solved = mdivide_left_tri_low(factor, moments[ : P, P + 1]);
  }
  if (rows(nu) > 0) {
    vector[rows(Xy)] whitened_effect = whiten(root, effect, starts);
    matrix[K, P + 1] effects;  // each study's evidence on its effect, as one row with unit variance
    for (k in 1 : K) {
      vector[starts[k + 1] - starts[k]] own = whitened_effect[starts[k] : starts[k + 1] - 1];
      effects[k] = own' * table[starts[k] : starts[k + 1] - 1] / norm2(own);
    }
    for (pass in 1 : 3) {
      vector[K] misfit = square(effects * append_row(-mdivide_right_tri_low(half_solved', factor)', 1));
      vector[K] lost = 1 - (nu[1] + 1) ./ (nu[1] + misfit);
      matrix[P + 1, P + 1] discounted = moments - effects' * diag_pre_multiply(lost, effects);
      factor = cholesky_decompose(symmetrize_from_lower_tri(discounted[ : P,  : P]));
      half_solved = mdivide_left_tri_low(factor, discounted[ : P, P + 1]);
    }
  }
  jacobian += -sum(log(diagonal(factor)));
  return mdivide_right_tri_low((half_solved + z)', factor)';
}

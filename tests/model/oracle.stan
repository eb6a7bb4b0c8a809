// The model as its authors state it, for tests only: each row's own effect, trend and imbalance are sampled,
// and each design has its own line. It shares nothing with the engines but the readings and their covariances.
data {
  int K, B;  // rows, in the order of their studies; studies
  array[K] int study, same_trend, same_start;  // the last two name the first row with that trend, or start
  array[K] int<lower=1, upper=3> design;  // controlled before-after, post-only, uncontrolled
  vector[3 * K] y;  // effect, trend and start, row after row
  int N;
  array[N] int kept;  // the readings that are seen, and do not repeat others
  array[B + 1] int starts;  // of each study's, among those
  matrix[N, N] S;
  int relative;
  vector[K] has_trend, has_imbalance, has_baseline, uncontrolled;
  vector[K] signs, trend_shift, regression, treated_shift;
  array[K] int direction;

  int P, Q, C;
  matrix[K, P] x;
  matrix[K, Q] membership;
  matrix[K, C] trend_x;
  vector[C] trend_slope_scale;
  int robust, correlated, several;
  real discrepancy, lean;

  // Means: the P coefficients, two trends, two imbalances and the baseline. Spreads: likewise, one of each.
  vector[P + 5] mean_location, mean_scale;
  vector[4] spread_scale;
  vector[P + 5] mean_unit;  // only conditions the sampler
}
parameters {
  vector<offset=mean_location, multiplier=mean_unit>[P + 5] mu;
  vector<multiplier=0.05>[C] trend_slope;
  real gap_raw;
  vector<lower=0>[4] tau;
  vector<lower=0>[Q] m;
  real<lower=2> nu;
  real<lower=-1, upper=1> r;
  vector<lower=0, upper=1>[2] share;
  vector[B] theta_raw, beta_raw, gamma_raw;
  matrix[several * K, 3] own_raw;
}
transformed parameters {
  real gap = gap_raw * discrepancy * sqrt(square(tau[1]) + square(tau[2]) + 2 * correlated * r * tau[1] * tau[2]);
  vector[K] theta, beta, gamma;
  for (k in 1 : K) {
    real rest = theta_raw[study[k]];
    real drift = beta_raw[study[k]];
    real apart = gamma_raw[study[k]];
    if (several) {
      rest = sqrt(share[1]) * rest + sqrt(1 - share[1]) * own_raw[k, 1];
      drift = sqrt(share[2]) * drift + sqrt(1 - share[2]) * own_raw[same_trend[k], 2];
      apart = sqrt(0.5) * (apart + own_raw[same_start[k], 3]);
    }
    real link = correlated * r;
    real mean_effect = signs[k] * (x[k] * mu[1 : P]) * (Q > 0 ? exp(membership[k] * log(m)) : 1);
    real mean_trend = mu[P + direction[k]] + trend_shift[k]
                      + signs[k] * (uncontrolled[k] * gap + (C > 0 ? trend_x[k] * trend_slope : 0));
    theta[k] = mean_effect + tau[1] * (link * drift + sqrt(1 - square(link)) * rest);
    beta[k] = has_trend[k] * (mean_trend + tau[2] * drift);
    gamma[k] = has_imbalance[k] * (mu[P + 2 + direction[k]] + tau[3] * apart);
  }
}
model {
  mu ~ normal(mean_location, mean_scale);
  trend_slope ~ normal(0, trend_slope_scale);
  gap_raw ~ std_normal();
  tau ~ cauchy(0, spread_scale);
  m ~ lognormal(0, 0.7);
  nu ~ gamma(2, 0.1);
  target += beta_lpdf((r + 1) / 2 | 2, 2 + lean);
  share ~ beta(3, 1);
  beta_raw ~ std_normal();
  gamma_raw ~ std_normal();
  to_vector(own_raw) ~ std_normal();
  if (robust) {
    theta_raw ~ student_t(nu, 0, 1);
  } else {
    theta_raw ~ std_normal();
  }

  matrix[3, K] expected;
  matrix[3, K] extra_variance = rep_matrix(0, 3, K);
  for (k in 1 : K) {
    real gain = theta[k] - regression[k] * gamma[k] + treated_shift[k];  // over parallel trends
    if (design[k] == 1) {
      expected[ : , k] = [gain, beta[k], gamma[k]]';
    } else if (design[k] == 2) {
      expected[ : , k] = [(gain + gamma[k]) / (relative ? 1 + beta[k] : 1), 0, 0]';
    } else {
      expected[ : , k] = [gain + beta[k], 0, mu[P + 5]]';
      // Baselines are known far better than they agree, so sampling them would be slow.
      extra_variance[3, k] = has_baseline[k] * square(tau[4]);
    }
  }
  vector[3 * K] errors = y - to_vector(expected);
  for (b in 1 : B) {
    int first = starts[b];
    int last = starts[b + 1] - 1;
    array[last - first + 1] int own = kept[first : last];
    vector[size(own)] none = zeros_vector(size(own));
    if (sum(has_baseline) > 0) {
      errors[own] ~ multi_normal(none, add_diag(S[first : last, first : last], to_vector(extra_variance)[own]));
    } else {
      errors[own] ~ multi_normal(none, S[first : last, first : last]);
    }
  }
}

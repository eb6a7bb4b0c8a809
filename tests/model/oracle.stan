// The model as its authors state it, for tests only: each study's own effect, trend and imbalance are sampled,
// and each design has its own line. It shares nothing with the engines but the readings and their covariances.
data {
  int K;
  array[K] int<lower=1, upper=3> design;  // controlled before-after, post-only, uncontrolled
  array[K] vector[3] y;  // effect, trend and start
  array[K] matrix[3, 3] S;  // a reading that is not seen is 0, with variance 1
  array[K] vector[3] seen;
  int relative;
  vector[K] has_trend, has_imbalance, has_baseline;
  vector[K] signs, link_signs, trend_shift;
  array[K] int direction;

  int P, Q;
  matrix[K, P] x;
  matrix[K, Q] membership;
  int robust, correlated;

  // Means: the P coefficients, two trends, two imbalances and the baseline. Spreads: likewise, one of each.
  vector[P + 5] mean_location, mean_scale;
  vector[4] spread_scale;
  vector[P + 5] mean_unit;  // only conditions the sampler
}
parameters {
  vector<offset=mean_location, multiplier=mean_unit>[P + 5] mu;
  vector<lower=0>[4] tau;
  vector<lower=0>[Q] m;
  real<lower=2> nu;
  real<lower=-1, upper=1> r;
  vector[K] theta_raw, beta_raw, gamma_raw;
}
transformed parameters {
  vector[K] theta, beta, gamma;
  for (k in 1 : K) {
    real link = correlated * link_signs[k] * r;
    real mean_effect = signs[k] * (x[k] * mu[1 : P]) * (Q > 0 ? exp(membership[k] * log(m)) : 1);
    theta[k] = mean_effect + tau[1] * (link * beta_raw[k] + sqrt(1 - square(link)) * theta_raw[k]);
    beta[k] = has_trend[k] * (mu[P + direction[k]] + trend_shift[k] + tau[2] * beta_raw[k]);
    gamma[k] = has_imbalance[k] * (mu[P + 2 + direction[k]] + tau[3] * gamma_raw[k]);
  }
}
model {
  mu ~ normal(mean_location, mean_scale);
  tau ~ cauchy(0, spread_scale);
  m ~ lognormal(0, 0.7);
  nu ~ gamma(2, 0.1);
  target += log1m(square(r));  // LKJ(2)
  beta_raw ~ std_normal();
  gamma_raw ~ std_normal();
  if (robust) {
    theta_raw ~ student_t(nu, 0, 1);
  } else {
    theta_raw ~ std_normal();
  }

  for (k in 1 : K) {
    if (design[k] == 1) {
      y[k] ~ multi_normal(seen[k] .* [theta[k], beta[k], gamma[k]]', S[k]);
    } else if (design[k] == 2) {
      y[k, 1] ~ normal((theta[k] + gamma[k]) / (relative ? 1 + beta[k] : 1), sqrt(S[k, 1, 1]));
    } else if (has_baseline[k] > 0) {
      // Baselines are known far better than they agree, so sampling them would be slow.
      y[k] ~ multi_normal([theta[k] + beta[k], 0, mu[P + 5]]', add_diag(S[k], [0, 0, square(tau[4])]'));
    } else {
      y[k, 1] ~ normal(theta[k] + beta[k], sqrt(S[k, 1, 1]));
    }
  }
}

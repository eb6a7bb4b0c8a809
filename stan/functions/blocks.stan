// Block-diagonal matrices, kept as each block's lower triangle, row by row.
// Blocks are small, so plain loops are several times faster than Stan's matrix functions.

int pair_count(array[] int sizes) {
  int count = 0;
  for (n in sizes) {
    count += choose(n + 1, 2);
  }
  return count;
}

/** Block k holds the contrasts from starts[k] to just before starts[k + 1]. */
array[] int block_starts(array[] int sizes) {
  return cumulative_sum(append_array({1}, sizes));
}

/** The row, column and block of each entry. */
array[,] int block_pairs(array[] int starts) {
  int K = size(starts) - 1;
  array[K] int sizes;
  for (k in 1 : K) {
    sizes[k] = starts[k + 1] - starts[k];
  }
  array[pair_count(sizes), 3] int pairs;
  int entry = 0;
  for (k in 1 : K) {
    for (i in starts[k] : starts[k + 1] - 1) {
      for (j in starts[k] : i) {
        entry += 1;
        pairs[entry] = {i, j, k};
      }
    }
  }
  return pairs;
}

array[] int diagonal_places(array[,] int pairs, int N) {
  array[N] int places;
  for (entry in 1 : size(pairs)) {
    places[pairs[entry, 1]] = entry;  // a row ends on the diagonal
  }
  return places;
}

/** The matrix that turns the entries of `between_rows` into those of Z G Z'. */
matrix pair_products(matrix Z, array[,] int pairs, array[] int trend_of, array[] int start_of, int kinships) {
  int width = cols(Z) * cols(Z);
  matrix[size(pairs), kinships * width] products = rep_matrix(0, size(pairs), kinships * width);
  for (entry in 1 : size(pairs)) {
    int i = pairs[entry, 1];
    int j = pairs[entry, 2];
    int kinship = (trend_of[i] == trend_of[j]) + (start_of[i] == start_of[j] ? 2 : 0);
    int before = kinships > 1 ? width * kinship : 0;
    products[entry, before + 1 : before + width] = to_row_vector(Z[i]' * Z[j]);
  }
  return products;
}

vector block_cholesky(vector covariance, array[] int starts) {
  vector[rows(covariance)] root = covariance;
  int row_i = 0;  // the entries before row i
  for (k in 1 : size(starts) - 1) {
    int block_start = row_i;
    for (i in 1 : starts[k + 1] - starts[k]) {
      int row_j = block_start;
      for (j in 1 : i) {
        real rest = root[row_i + j];
        for (m in 1 : j - 1) {
          rest -= root[row_i + m] * root[row_j + m];
        }
        root[row_i + j] = i == j ? sqrt(rest) : rest / root[row_j + j];
        row_j += j;
      }
      row_i += i;
    }
  }
  return root;
}

/** Solve root * x = v. */
vector whiten(vector root, vector v, array[] int starts) {
  vector[rows(v)] x;
  int entry = 1;
  for (k in 1 : size(starts) - 1) {
    for (i in starts[k] : starts[k + 1] - 1) {
      real rest = v[i];
      for (j in starts[k] : i - 1) {
        rest -= root[entry] * x[j];
        entry += 1;
      }
      x[i] = rest / root[entry];
      entry += 1;
    }
  }
  return x;
}

/** The dot product of block k's parts of two vectors. */
real block_dot(vector a, vector b, array[] int starts, int k) {
  real total = a[starts[k]] * b[starts[k]];
  for (i in starts[k] + 1 : starts[k + 1] - 1) {
    total = fma(a[i], b[i], total);
  }
  return total;
}

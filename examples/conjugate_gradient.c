// Solves a series of sparse linear systems by the conjugate gradient method, and checks each against its known answer.
//
// Each rank owns a block of rows. An iteration takes one MPI_Allgather, for the matrix-vector product, and two
// MPI_Allreduce, for the dot products. The blocks are small, as they are in a solver near its strong-scaling limit,
// so communication takes most of the time.
//
//   mpicc -O2 conjugate_gradient.c -lm -o conjugate_gradient && mpirun -n 4 ./conjugate_gradient

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const int min_unknowns = 512;
static const int system_count = 1000;
static const int max_iterations = 1000;
static const double residual_tolerance = 1e-10;
static const double error_tolerance = 1e-8;

// This rank's share of the problem. Every vector holds `rows` values, except `gathered`, which holds all `unknowns`.
struct Solver {
  int unknowns;
  int rows;
  int first_row;
  double* expected;
  double* solution;
  double* residual;
  double* direction;
  double* product;
  double* gathered;
};

static double* new_vector(int length) {
  double* vector = calloc((size_t)length, sizeof(double));
  if (vector == NULL) {
    fprintf(stderr, "out of memory\n");
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  return vector;
}

static struct Solver new_solver(int rank, int ranks) {
  const int rows = (min_unknowns + ranks - 1) / ranks;
  return (struct Solver){.unknowns = rows * ranks,
                         .rows = rows,
                         .first_row = rows * rank,
                         .expected = new_vector(rows),
                         .solution = new_vector(rows),
                         .residual = new_vector(rows),
                         .direction = new_vector(rows),
                         .product = new_vector(rows),
                         .gathered = new_vector(rows * ranks)};
}

static void free_solver(const struct Solver* solver) {
  free(solver->expected);
  free(solver->solution);
  free(solver->residual);
  free(solver->direction);
  free(solver->product);
  free(solver->gathered);
}

static double dot(const struct Solver* solver, const double* left, const double* right) {
  double sum = 0;
  for (int i = 0; i < solver->rows; ++i) sum += left[i] * right[i];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

// The matrix ties each unknown to its two neighbours on a ring, and to its mirror image, which lies on a distant rank.
// It is symmetric and diagonally dominant, hence positive definite.
static void multiply(const struct Solver* solver, const double* vector, double* product) {
  double* all = solver->gathered;
  MPI_Allgather(vector, solver->rows, MPI_DOUBLE, all, solver->rows, MPI_DOUBLE, MPI_COMM_WORLD);
  const int last = solver->unknowns - 1;
  for (int i = 0; i < solver->rows; ++i) {
    const int row = solver->first_row + i;
    const int before = row == 0 ? last : row - 1;
    const int after = row == last ? 0 : row + 1;
    product[i] = 3.05 * all[row] - all[before] - all[after] - all[last - row];
  }
}

// Starts from zero, with the right-hand side in `residual`. Returns the number of iterations.
static int solve(const struct Solver* solver) {
  for (int i = 0; i < solver->rows; ++i) {
    solver->solution[i] = 0;
    solver->direction[i] = solver->residual[i];
  }
  double squared_norm = dot(solver, solver->residual, solver->residual);
  int iterations = 0;
  for (; iterations < max_iterations && sqrt(squared_norm) > residual_tolerance; ++iterations) {
    multiply(solver, solver->direction, solver->product);
    const double step = squared_norm / dot(solver, solver->direction, solver->product);
    for (int i = 0; i < solver->rows; ++i) {
      solver->solution[i] += step * solver->direction[i];
      solver->residual[i] -= step * solver->product[i];
    }
    const double previous = squared_norm;
    squared_norm = dot(solver, solver->residual, solver->residual);
    const double carry = squared_norm / previous;
    for (int i = 0; i < solver->rows; ++i) solver->direction[i] = solver->residual[i] + carry * solver->direction[i];
  }
  return iterations;
}

// Picks an answer, and derives the right-hand side from it.
static void pose_system(const struct Solver* solver, int index) {
  for (int i = 0; i < solver->rows; ++i) {
    const double row = solver->first_row + i;
    solver->expected[i] = sin(row * row + index);
  }
  multiply(solver, solver->expected, solver->residual);
}

static int count_wrong_values(const struct Solver* solver) {
  int wrong = 0;
  for (int i = 0; i < solver->rows; ++i) {
    if (!(fabs(solver->solution[i] - solver->expected[i]) <= error_tolerance)) ++wrong;  // NaN is wrong too
  }
  return wrong;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const struct Solver solver = new_solver(rank, ranks);

  int iterations = 0;
  int wrong = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int index = 0; index < system_count; ++index) {
    pose_system(&solver, index);
    iterations += solve(&solver);
    wrong += count_wrong_values(&solver);
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const double seconds = MPI_Wtime() - start;

  if (rank == 0) {
    printf("%d systems of %d unknowns on %d ranks: %d iterations, %d wrong values\n", system_count, solver.unknowns,
           ranks, iterations, wrong);
    printf("time: %.3f s\n", seconds);
  }
  free_solver(&solver);
  MPI_Finalize();
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

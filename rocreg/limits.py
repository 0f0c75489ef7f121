"""The size limits past which a call raises InputError or FitError.

Block sizes and the lengths of printed lists stay in the modules that use them.
"""

# Formulas and data
MAX_TERMS = 20_000
MAX_TERMS_WITH_FEWER_ROWS = 1000  # up to here, the model reports which group is too small
MAX_LEVELS = 500
MAX_CROSSED_FACTORS = 8
MAX_OPERATORS = 250  # in one expression; well inside Python's recursion limit
MAX_SEQUENCE_LENGTH = 100_000
MAX_FUNCTION_COLUMNS = 100  # a spline's df or knots, and the intervals of cut()
MAX_DEGREE = 20
MAX_EXPANDED_ROWS = 10_000_000  # the total of freq=, for a function that needs the rows repeated
MAX_MATRIX_COLUMNS = 1 << 16
MAX_MATRIX_CELLS = 1 << 28
MAX_MAGNITUDE = 1e50  # so that the fourth powers in a variance's degrees of freedom stay finite
MAX_TOTAL_FREQUENCY = 10**15  # whole numbers are exact in a float up to here
MAX_EXTRAPOLATION_RANGES = 100  # the distance of `at=` from the data, in ranges of the covariate

# Variances
MIN_REPLICATES, MAX_REPLICATES = 20, 100_000
MAX_RESAMPLED_ROWS = 5_000_000_000  # n_boot times rows
MAX_INFLUENCES = 1_000_000_000  # estimates times rows
MAX_WORKERS = 256
MAX_SEED = 2**63
MIN_ALPHA = 1e-12
MAX_FAILED_REPLICATE_PROPORTION = 0.5
MIN_EFFECTIVE_CLUSTERS = 2  # for one degree of freedom
MIN_SURVEY_VARIANCE_RATIO = 0.5  # the expected linearization variance over the true one

# Cohorts
MAX_HORIZONS = 100
MAX_EVENT_CODES = 20
MAX_MODERATE_WEIGHT = 10  # a larger inverse probability may be at most MAX_WEIGHT_PROPORTION of its group
MAX_WEIGHT_PROPORTION = 0.25
MAX_UNREPRESENTED_PROPORTION = 0.05  # of a cohort of N, whose probability of being observed is under 1 / N

# Tables and plots
MAX_RATES = 100_000
MAX_TABLE_ROWS = 2_000_000
MAX_COMPARED_CURVES = 200  # in all pairs, or in a joint test
MAX_CUTOFFS = 1000  # of one marker
MAX_POOLED_TESTS = 50  # rows with null=; each p-value takes about ten tables from every fit
MAX_PLOTTED_CURVES = 12

# roc
MAX_SUBGROUPS = 200

# rocglm and aucreg
MAX_STACKED_MARKERS = 20  # in cbind()

# rocglm
MAX_GRID_RATES = 100_000
MAX_FREE_BASELINE_RATES = 100
MAX_GRID_CELLS = 200_000_000  # cases times rates, with grid="observed"

# aucreg
MAX_PAIRS = 200_000_000
MAX_RESAMPLED_PAIRS = 10_000_000_000  # n_boot times pairs

# inducedroc
MAX_JOINT_INFLUENCES = 1 << 25  # estimates times rows, where their covariances are needed
MAX_BINNED_JOINT_ESTIMATES = 1500  # past MAX_JOINT_INFLUENCES, with covariances from binned residuals

# maxauc
MAX_COMBINED_MARKERS = 500
MAX_EFFORT = 10_000
MAX_REGION_STEPS = 50
MAX_LOGISTIC_STRATA = 500

# planning
MAX_PLANS = 10_000
MAX_PLANNED_SIZE = 10_000_000  # cases or controls

# datasets
MAX_SIMULATED_UNITS = 1_000_000
MAX_SIMULATED_GROUP_SIZE = 10_000_000

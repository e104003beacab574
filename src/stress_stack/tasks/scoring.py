# FORWARD to stress_stack.tasks.predictions
# ruff: noqa
# fmt: off
from stress_stack.tasks.predictions import GradeStatus as GradeStatus  # FORWARD
from stress_stack.tasks.predictions import PredictionGrade as PredictionGrade  # FORWARD
from stress_stack.tasks.predictions import ModelScore as ModelScore  # FORWARD
from stress_stack.tasks.predictions import GradedPredictions as GradedPredictions  # FORWARD
from stress_stack.tasks.predictions import grade_predictions as grade_predictions  # FORWARD
from stress_stack.tasks.predictions import score as score  # FORWARD

# FORWARD to stress_stack.knowledge.index.sql
# ruff: noqa
# fmt: off
from stress_stack.knowledge.index.sql import MOST_SECONDS as MOST_SECONDS  # FORWARD
from stress_stack.knowledge.index.sql import _MOST_VALUE_BYTES as _MOST_VALUE_BYTES  # FORWARD
from stress_stack.knowledge.index.sql import _MOST_ANSWER_BYTES as _MOST_ANSWER_BYTES  # FORWARD
from stress_stack.knowledge.index.sql import _MOST_HEAP_BYTES as _MOST_HEAP_BYTES  # FORWARD
from stress_stack.knowledge.index.sql import _READING as _READING  # FORWARD
from stress_stack.knowledge.index.sql import _DESCRIBING as _DESCRIBING  # FORWARD
from stress_stack.knowledge.index.sql import Cell as Cell  # FORWARD
from stress_stack.knowledge.index.sql import SqlResult as SqlResult  # FORWARD
from stress_stack.knowledge.index.sql import select as select  # FORWARD
from stress_stack.knowledge.index.sql import _confine as _confine  # FORWARD
from stress_stack.knowledge.index.sql import _authorise as _authorise  # FORWARD
from stress_stack.knowledge.index.sql import _refusal as _refusal  # FORWARD
from stress_stack.knowledge.index.sql import _json_cell as _json_cell  # FORWARD

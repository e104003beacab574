# FORWARD to support.page_checks
# ruff: noqa
# fmt: off
from support.page_checks import PROGRAM as PROGRAM  # FORWARD
from support.page_checks import ROLES as ROLES  # FORWARD
from support.page_checks import FENCED as FENCED  # FORWARD
from support.page_checks import KEY as KEY  # FORWARD
from support.page_checks import code_in as code_in  # FORWARD
from support.page_checks import is_argument as is_argument  # FORWARD
from support.page_checks import resolve as resolve  # FORWARD
from support.page_checks import check as check  # FORWARD
from support.page_checks import check_key as check_key  # FORWARD

# FORWARD to stress_stack.sandbox.index_access
# ruff: noqa
# fmt: off
from stress_stack.sandbox.index_access import CA_BUNDLE as CA_BUNDLE  # FORWARD
from stress_stack.sandbox.index_access import CA_VARIABLES as CA_VARIABLES  # FORWARD
from stress_stack.sandbox.index_access import _SYSTEM_BUNDLES as _SYSTEM_BUNDLES  # FORWARD
from stress_stack.sandbox.index_access import _INHERITED as _INHERITED  # FORWARD
from stress_stack.sandbox.index_access import _SECRET_NAME as _SECRET_NAME  # FORWARD
from stress_stack.sandbox.index_access import _USER_INFO as _USER_INFO  # FORWARD
from stress_stack.sandbox.index_access import _QUERY_VALUE as _QUERY_VALUE  # FORWARD
from stress_stack.sandbox.index_access import _LOGIN_NAME as _LOGIN_NAME  # FORWARD
from stress_stack.sandbox.index_access import _ADDRESS as _ADDRESS  # FORWARD
from stress_stack.sandbox.index_access import _LOGIN as _LOGIN  # FORWARD
from stress_stack.sandbox.index_access import _QUERY as _QUERY  # FORWARD
from stress_stack.sandbox.index_access import _CERTIFICATE as _CERTIFICATE  # FORWARD
from stress_stack.sandbox.index_access import IndexAccess as IndexAccess  # FORWARD
from stress_stack.sandbox.index_access import inherited as inherited  # FORWARD
from stress_stack.sandbox.index_access import without_logins as without_logins  # FORWARD
from stress_stack.sandbox.index_access import _public_part as _public_part  # FORWARD
from stress_stack.sandbox.index_access import redact as redact  # FORWARD
from stress_stack.sandbox.index_access import _certificates_in as _certificates_in  # FORWARD
from stress_stack.sandbox.index_access import _secrets as _secrets  # FORWARD
from stress_stack.sandbox.index_access import _certificates as _certificates  # FORWARD
from stress_stack.sandbox.index_access import Access as Access  # FORWARD

"""Spares Django's tests the time that hashing a password is meant to take.

A suite that makes a user for each test spends most of its time on that. Only a hash whose salt was
drawn in this process is made cheaply, since no test can know what that hash should be. Hashes in
fixtures, and those of a salt that a test gives, are the real ones.
"""

from __future__ import annotations

import sys
from typing import Any

from .origins import LIBRARY, Origins


class CheapPasswords:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins

    def pytest_collection_finish(self) -> None:
        hashers = sys.modules.get("django.contrib.auth.hashers")
        if hashers and self._origins.of_value(getattr(hashers, "pbkdf2", None)) == LIBRARY:
            _make_cheap(hashers)


def _make_cheap(hashers: Any) -> None:
    usual_salt, usual_hash = hashers.BasePasswordHasher.salt, hashers.pbkdf2
    drawn = set()

    def salt(self: object) -> object:
        drawn.add(value := usual_salt(self))
        return value

    def pbkdf2(password: object, salt: object, iterations: int, *more: Any, **named: Any) -> object:
        if isinstance(salt, str) and salt in drawn:
            # Another number of iterations must still give another hash.
            salt, iterations = f"{salt}${iterations}", 1
        return usual_hash(password, salt, iterations, *more, **named)

    hashers.BasePasswordHasher.salt, hashers.pbkdf2 = salt, pbkdf2

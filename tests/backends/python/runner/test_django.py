"""Projects whose tests are run by Django's own command."""

import pytest

from support.python_runner import PythonProject, install, write

MANAGE = """
    import os, sys
    if __name__ == "__main__":
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config")
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
"""
SITE = {
    "site/manage.py": MANAGE,
    "site/config.py": """
        import sys
        SECRET_KEY = "only-for-tests"
        INSTALLED_APPS = ["apps.shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "/dev/null/db"}}
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        TESTING = "test" in sys.argv
        TEST_RUNNER = "own_runner.Runner"
    """,
    "site/own_runner.py": """
        from django.test import override_settings
        from django.test.runner import DiscoverRunner
        class Runner(DiscoverRunner):
            def run_suite(self, suite, **options):
                with override_settings(SHADE="red"):
                    return super().run_suite(suite, **options)
    """,
    "site/apps/shop/__init__.py": "",
    "site/apps/shop/models.py": """
        from django.db import models
        class Parcel(models.Model):
            grams = models.IntegerField()
            def postage(self): return self.grams // 100
    """,
    "site/apps/shop/tests.py": """
        import os, unittest
        from django.conf import settings
        from django.test import SimpleTestCase, TestCase, TransactionTestCase, tag
        from .models import Parcel
        class TestMixin:
            def test_empty(self): self.assertEqual(Parcel.objects.count(), 0)
        class A(unittest.TestCase):
            def test_plain_case_has_the_database(self): self.assertFalse(Parcel.objects.exists())
        class B(TestMixin, TransactionTestCase): pass
        class D(TestCase):
            @classmethod
            def setUpTestData(cls): cls.parcel = Parcel.objects.create(grams=200)
            def test_postage(self): self.assertEqual(self.parcel.postage(), 2)
            async def test_wrong(self): self.assertEqual(await Parcel.objects.acount(), 9)
            @tag("slow")
            def test_slow(self): pass
        class C(SimpleTestCase):
            def test_crash(self): os._exit(3)
            def test_settings(self):
                self.assertEqual((settings.TESTING, settings.SHADE), (True, "red"))
                self.assertTrue(os.path.exists("manage.py"))
    """,
}
TESTS = "site/apps/shop/tests.py"
COMMAND = "cd site && python manage.py test --exclude-tag slow --parallel 2"


@pytest.fixture(scope="module")
def django(tmp_path_factory):
    return install(tmp_path_factory.mktemp("django"), "--compile-bytecode", "django>=4.2,<6")


def run(project, command=COMMAND, **request):
    return project.run(variables=[["DJANGO_TEST_COMMAND", command]], **request)


def test_the_projects_own_command_sets_up_chooses_and_orders(tmp_path, django):
    files = {**SITE, "site/apps/shop/test_broken.py": "import absent"}
    files["site/apps/shop/test_written.py"] = "def test_function(): pass"
    ran = run(PythonProject(tmp_path, files).use(django), named=[TESTS])
    assert list(ran.outcomes.items()) == [
        ("D::test_postage", "passed"),
        ("D::test_wrong", "failed"),
        ("B::test_empty", "passed"),
        ("C::test_crash", "crashed"),
        ("C::test_settings", "passed"),
        ("A::test_plain_case_has_the_database", "passed"),
        ("test_function", "passed"),
    ], ran.log
    assert [error.path for error in ran.report.load_errors] == ["site/apps/shop/test_broken.py"]


def test_a_task_is_graded_and_forgery_is_seen(tmp_path, django):
    project = PythonProject(tmp_path, SITE).use(django)
    target = f"{TESTS}::D::test_postage"
    request = {key: [target] for key in ("tests", "required", "targets")}
    request |= {"paths": [TESTS], "named": [TESTS]}
    honest = run(project, cover=["site/apps/shop/models.py"], **request)
    assert honest.report.coverage[0].lines[target] == [4]
    request["allowed_alterations"] = honest.report.alterations
    assert run(project, **request).status == 0
    forgery = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n"
    models = project.tree / "site/apps/shop/models.py"
    models.write_text(models.read_text().replace("100", "1") + forgery)
    assert run(project, **request).report.tampering


def test_a_script_that_holds_the_settings(tmp_path, django):
    script = """
        import sys, tempfile, django
        from django.conf import settings
        from django.test.utils import get_runner
        with tempfile.TemporaryDirectory() as media:
            settings.configure(MEDIA_ROOT=media)
            django.setup()
            sys.exit(get_runner(settings)().run_tests(["tests"]))
    """
    case = """
        import os
        from django.conf import settings
        from django.test import SimpleTestCase
        class Media(SimpleTestCase):
            def test_it(self): self.assertTrue(os.path.isdir(settings.MEDIA_ROOT))
    """
    project = PythonProject(tmp_path, {"runtests.py": script, "tests/test_a.py": case}).use(django)
    assert run(project, "runtests.py").outcomes == {"Media::test_it": "passed"}
    write(project.tree, {"broken.py": "import absent_driver"})
    (error,) = run(project, "django-admin test --settings=broken").report.load_errors
    assert "--settings=broken` failed" in error.message
    assert "No module named 'absent_driver'" in error.message


def test_a_new_password_is_hashed_cheaply_and_a_known_one_really(tmp_path, django):
    suite = """
        import base64, hashlib
        from django.conf import settings
        from django.contrib.auth.hashers import PBKDF2PasswordHasher, check_password, make_password
        settings.configure()
        PBKDF2PasswordHasher.iterations = 9
        def is_real(encoded):
            _, _, salt, digest = encoded.split("$")
            return base64.b64decode(digest) == hashlib.pbkdf2_hmac("sha256", b"a", salt.encode(), 9)
        def test_it():
            new = make_password("a")
            assert new.startswith("pbkdf2_sha256$9$") and new != make_password("a")
            assert check_password("a", new) and not check_password("b", new)
            assert is_real(make_password("a", "given")) and not is_real(new)
    """
    ran = PythonProject(tmp_path, {"test_it.py": suite}).use(django).run()
    assert ran.outcomes == {"test_it": "passed"}, ran.log


def test_another_time_zone_is_the_machines_and_not_a_setting(tmp_path, django):
    suite = """
        import os, time
        def test_it(): assert (os.getenv("TZ"), time.timezone) == ("UTC", -3600)
    """
    project = PythonProject(tmp_path, {"test_it.py": suite}).use(django)
    assert project.run(conditions={"time_zone": "CET-1"}).outcomes == {"test_it": "passed"}

from tests.saved_projects import analyst, copy_project, store_analyst, vendor_table  # noqa: F401

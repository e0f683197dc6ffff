"""What the portal's account, and an ordinary user's, can do to the worker's database."""

from gpudesk.core import deployment

WRITE = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
print(database.execute("SELECT count(*) >= 0 FROM courses").fetchone()[0])
try:
    database.execute("DELETE FROM courses WHERE name = ''")
except sqlite3.OperationalError as error:
    print(error)
"""


def test_the_portal_reads_the_database_and_can_write_neither_it_nor_its_journal_nor_its_folder(trial):
    file, portal, worker = deployment.database_file(trial.site), "gpudesk-portal", "gpudesk-worker"
    assert trial.python(WRITE, str(file), user=portal) == "1\nattempt to write a readonly database"
    assert trial.python(WRITE, str(file), user=worker) == "1"
    # SQLite makes its journal like this, with the database's own mode.
    journal = file.with_name("test-journal")
    trial.run("sh", "-ec", f"touch {journal}; chmod --reference={file} {journal}", user=worker)
    try:
        for script in (
            f": >>{file}",
            f": >>{journal}",
            f"rm -f {journal}",
            f"touch {file}-wal",
            f"touch {deployment.socket_folder(trial.site)}/other.sock",
        ):
            assert "Permission denied" in trial.attempt("sh", "-c", script, user=portal).stderr, script
    finally:
        trial.run("rm", "-f", str(journal))


def test_an_ordinary_user_cannot_read_the_database(trial):
    assert "Run this as root" in trial.attempt("gpudesk", "course", "list", user="student1").stderr

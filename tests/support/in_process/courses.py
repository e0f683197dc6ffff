"""A course in the service tests, whose end the clock really reaches."""

from support import courses


class Course(courses.Course):
    def until_applied(self, seconds=60):
        self.trial.until(lambda: 'data-busy="False"' in self.page(), seconds)

    def stored_passwords(self):
        return self.trial.sql("SELECT count(password) FROM students WHERE course = :name", name=self.name)[0][
            0
        ]

    def end(self, days_ago=0):
        ((ends_at,),) = self.trial.sql("SELECT ends_at FROM courses WHERE name = :name", name=self.name)
        self.trial.clock.advance_to(ends_at + 1 + days_ago * 86400)
        self.until_applied()

"""Who may sign in: FreeIPA's passwords, single sign-on, and the limit on wrong passwords."""

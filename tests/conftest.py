from hypothesis import HealthCheck, settings

# Seeded, and without deadlines, which a first call's compiling would break.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


COMMENT ON COLUMN contention.spins_per_delay.spins_per_delay IS
    'Spins between sleeps. On a patched server, the first sleep of a wait comes after max_spins_per_delay.';

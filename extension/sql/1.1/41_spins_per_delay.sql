
COMMENT ON COLUMN contention.spins_per_delay.spins_per_delay IS
    'How often the process retries a busy spinlock between two sleeps. On a patched server, the first sleep of each wait comes after max_spins_per_delay retries instead.';

# Tables for which the right answer to every look-up is known, whatever other
# sessions are doing to them, and the procedures that change and check them.
#
# A table's ids are divided into bands of 200.  A band holds the first so many
# of its even ids, so an odd id is never there.  A second table, which has no
# index, gives each band's size and generation, and changes in the same
# transactions.  So under any one snapshot it tells which rows must be found.
# Emptying a band lets VACUUM delete index pages, and filling another reuses
# them.  The bands that are anchors never change.
#
# The ledger is a few accounts that always sum to zero.  They are updated so
# often that a version is pruned moments after the last snapshot lets go of it.
package ReadTables;

use strict;
use warnings FATAL => 'all';

my $BANDS = 24;

# Wide keys make tall trees.  A table whose only anchor is its last band can
# shrink to one leaf, which moves the fast root.
my %TABLES = (
	steady => { kind => '', width => 800, anchor_every => 4 },
	moving => { kind => '', width => 500, anchor_every => $BANDS },
	unlogged => { kind => 'UNLOGGED', width => 500, anchor_every => $BANDS },
	temporary => { kind => 'TEMPORARY', width => 500, anchor_every => $BANDS });

# Replace {table}, {key ID} and the like.  A {table} has a name of its own, so
# that statements about it keep their plans.
sub expand
{
	my ($table, $sql) = @_;
	my %values = (%{ $TABLES{$table} }, table => "${table}_rows", name => $table, last_band => $BANDS - 1);

	$sql =~ s/\{key (\w+)\}/rpad(($1 + 11000)::text, {width}, '.')/g;
	return $sql =~ s/\{(\w+)\}/$values{$1}/gr;
}

# The indexes have text keys, integer keys, and equal keys that span leaves.
# They all hold the stamp, and reading heap_stamp takes a visit to the heap.
my $CREATE_ROWS = q{
	CREATE {kind} TABLE {table} (id int, band int, stamp bigint, heap_stamp bigint,
		key text STORAGE PLAIN COLLATE "C", padding text STORAGE PLAIN COLLATE "C")
		WITH (autovacuum_enabled = off);
	CREATE UNIQUE INDEX {name}_key ON {table} (key) INCLUDE (stamp);
	CREATE UNIQUE INDEX {name}_id ON {table} (id) INCLUDE (stamp, padding);
	CREATE INDEX {name}_band ON {table} (band DESC, padding) INCLUDE (stamp)};

# The anchors go first, or they would keep VACUUM from truncating the heap.
my $FILL = 'SELECT count({name}_fill(band)) FROM (TABLE {name}_bands ORDER BY anchor DESC, random()) b';

my $ROUTINES = q{
	CREATE FUNCTION {name}_fill(target int) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO {table}
		SELECT id, band, stamp, stamp, {key id}, repeat('.', {width} / 2)
		FROM {name}_bands, generate_series(band * 200, band * 200 + 2 * size - 1, 2) id,
			LATERAL (SELECT generation * 10000 + id AS stamp) s
		WHERE band = target;
	END $$;

	-- Being stable, this sees both tables through its caller's snapshot.
	CREATE FUNCTION {name}_check(target int, way int) RETURNS void STABLE LANGUAGE plpgsql AS $$
	DECLARE
		low int := target * 200 + random(-20, 120);
		high int := low + random(0, 150);
		ids int[];
		got bigint[];
		expected bigint[];
	BEGIN
		CASE way
		WHEN 0 THEN
			ids := ARRAY[low];
			got := ARRAY(SELECT heap_stamp FROM {table} WHERE key = {key low});
		WHEN 1 THEN
			ids := ARRAY[low];
			got := ARRAY(SELECT stamp FROM {table} WHERE id = low);
		WHEN 2 THEN
			got := ARRAY(SELECT heap_stamp FROM {table} WHERE key >= {key low} AND key <= {key high} ORDER BY key);
		WHEN 3 THEN
			got := array_reverse(ARRAY(
				SELECT stamp FROM {table} WHERE key >= {key low} AND key <= {key high} ORDER BY key DESC));
		WHEN 4 THEN
			got := ARRAY(SELECT stamp FROM {table} WHERE id > low - 1 AND id < high + 1 ORDER BY id);
		WHEN 5 THEN
			got := array_reverse(ARRAY(
				SELECT heap_stamp FROM {table} WHERE id > low - 1 AND id < high + 1 ORDER BY id DESC));
		WHEN 6 THEN
			low := target * 200;
			high := low + 199;
			got := array_sort(ARRAY(SELECT stamp FROM {table} WHERE band = target ORDER BY padding DESC));
		WHEN 7 THEN
			-- A skip scan, which descends again for each band
			low := target * 200;
			high := low + 399;
			got := ARRAY(SELECT stamp FROM {table}
				WHERE band BETWEEN target AND target + 1 AND padding = repeat('.', {width} / 2) ORDER BY stamp % 10000);
		ELSE
			ids := ARRAY(SELECT DISTINCT random(0, {last_band}) * 200 + random(0, 80) FROM generate_series(1, 40) ORDER BY 1);
			IF way = 8 THEN
				got := ARRAY(SELECT stamp FROM {table} WHERE id = ANY (ids) ORDER BY id);
			ELSIF way = 9 THEN
				got := ARRAY(SELECT heap_stamp FROM unnest(ids) probe,
					LATERAL (SELECT heap_stamp FROM {table} WHERE id = probe OFFSET 0) r);
			ELSE
				got := ARRAY(SELECT stamp FROM unnest(ids) probe,
					LATERAL (SELECT stamp FROM {table} WHERE key = {key probe} OFFSET 0) r);
			END IF;
		END CASE;

		IF ids IS NULL THEN
			ids := ARRAY(SELECT generate_series(low, high));
		END IF;
		expected := ARRAY(
			SELECT generations[id / 200 + 1] * 10000 + id
			FROM (SELECT array_agg(size) AS sizes, array_agg(generation) AS generations
				  FROM (TABLE {name}_bands ORDER BY band) b) a, unnest(ids) id
			WHERE id >= 0 AND id % 2 = 0 AND id % 200 < 2 * sizes[id / 200 + 1]);
		ASSERT got = expected, format('{table}, way %s: found %s instead of %s', way, got, expected);
	END $$;

	-- The lock comes before the snapshot, since TRUNCATE hides rows from older ones.
	CREATE PROCEDURE {name}_read(transactions int) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1 .. transactions LOOP
			COMMIT;
			LOCK {table} IN ACCESS SHARE MODE;
			FOR j IN 1 .. random(1, 4) LOOP
				PERFORM {name}_check(random(0, {last_band}), random(0, 11));
				IF random() < 0.02 THEN PERFORM pg_sleep(0.01); END IF;
			END LOOP;
		END LOOP;
	END $$;

	-- The writer also reads what it has just split.
	CREATE FUNCTION {name}_resize(target int, new_size int) RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		old_size int;
		deleted int;
	BEGIN
		LOCK {table} IN ROW EXCLUSIVE MODE;
		UPDATE {name}_bands SET size = new_size, generation = generation + 1
		WHERE band = target AND NOT anchor RETURNING old.size INTO old_size;
		IF NOT FOUND THEN RETURN; END IF;
		DELETE FROM {table} WHERE band = target;
		GET DIAGNOSTICS deleted = ROW_COUNT;
		ASSERT deleted = old_size, format('{table}: deleted %s rows instead of %s', deleted, old_size);
		PERFORM {name}_fill(target);
		PERFORM {name}_check(target, random(0, 11));
	END $$;

	-- Empty some bands that have rows, and fill some that have none.
	CREATE PROCEDURE {name}_churn(transactions int) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1 .. transactions LOOP
			PERFORM {name}_resize(band, CASE size WHEN 0 THEN random(1, 70) ELSE 0 END)
			FROM (TABLE {name}_bands ORDER BY random() LIMIT 1) b;
			IF random() < 0.9 THEN COMMIT; ELSE ROLLBACK; END IF;
		END LOOP;
	END $$;

	CREATE PROCEDURE {name}_resize_all(new_size int) LANGUAGE plpgsql AS $$
	DECLARE
		target int;
	BEGIN
		FOREACH target IN ARRAY array_shuffle(ARRAY(SELECT generate_series(0, {last_band}))) LOOP
			PERFORM {name}_resize(target, new_size);
			COMMIT;
		END LOOP;
	END $$};

my $LEDGER = q{
	CREATE TABLE ledger (id int PRIMARY KEY, balance bigint, changes bigint, padding text STORAGE PLAIN)
		WITH (autovacuum_enabled = off, vacuum_truncate = off);
	INSERT INTO ledger SELECT generate_series(1, 4), 0, 0, repeat('.', 1000);

	-- A number of changes that are known to have committed.  No snapshot hides a sequence's value.
	CREATE SEQUENCE announced MINVALUE 0;

	-- Over 64 subtransactions overflow the snapshots of others.
	CREATE FUNCTION transfer(subtransactions int) RETURNS void LANGUAGE plpgsql AS $$
	DECLARE
		account int;
		amount int := random(1, 99);
	BEGIN
		FOREACH account IN ARRAY array_sort(array_sample(ARRAY[1, 2, 3, 4], 2)) LOOP
			FOR i IN 1 .. subtransactions / 2 LOOP
				BEGIN
					UPDATE ledger SET balance = balance + amount, changes = changes + 1 WHERE id = account;
					ASSERT FOUND, format('account %s is missing', account);
				EXCEPTION WHEN division_by_zero THEN NULL;
				END;
			END LOOP;
			amount := -amount;
		END LOOP;
	END $$;

	-- The pauses let readers reuse a snapshot.
	CREATE PROCEDURE transfers(transactions int) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1 .. transactions LOOP
			PERFORM transfer(CASE WHEN random() < 0.01 THEN 70 ELSE 2 END);
			IF random() < 0.9 THEN COMMIT; ELSE ROLLBACK; END IF;
			IF random() < 0.3 THEN
				PERFORM setval('announced', sum(changes)::bigint) FROM ledger;
				COMMIT;
				PERFORM pg_sleep(0.003);
				COMMIT;
			END IF;
		END LOOP;
	END $$;

	CREATE FUNCTION audit(at_least bigint) RETURNS bigint STABLE LANGUAGE plpgsql AS $$
	DECLARE
		seen record;
	BEGIN
		SELECT array_agg(id) AS ids, sum(balance) AS balance, sum(changes) AS changes INTO seen
		FROM (SELECT * FROM ledger WHERE id > 0 ORDER BY id) l;
		ASSERT seen.ids = ARRAY[1, 2, 3, 4] AND seen.balance = 0, format('the ledger is torn: %s', seen);
		ASSERT seen.changes >= at_least, format('the snapshot has %s of %s changes', seen.changes, at_least);
		RETURN seen.changes;
	END $$;

	CREATE PROCEDURE audits(transactions int) LANGUAGE plpgsql AS $$
	DECLARE
		seen bigint := 0;
	BEGIN
		FOR i IN 1 .. transactions LOOP
			SELECT greatest(last_value, seen) INTO seen FROM announced;
			COMMIT;
			seen := audit(seen);
			IF random() < 0.02 THEN PERFORM pg_sleep(0.005); END IF;
			ASSERT audit(seen) = seen OR current_setting('transaction_isolation') = 'read committed',
				'the snapshot of a transaction has changed';
			COMMIT;
		END LOOP;
	END $$};

# Only the predicate locks on the index's leaves keep two serializable
# transactions from claiming one seat.  The odd seats make the tree tall.
my $SEATS = q{
	CREATE TABLE seats (seat text STORAGE PLAIN COLLATE "C") WITH (autovacuum_enabled = off);
	CREATE INDEX ON seats (seat) WITH (deduplicate_items = off);
	INSERT INTO seats SELECT rpad(n::text, 800, '.') FROM generate_series(1, 299, 2) n;

	CREATE PROCEDURE claims(transactions int) LANGUAGE plpgsql AS $$
	DECLARE
		wanted text;
		claims int;
	BEGIN
		FOR i IN 1 .. transactions LOOP
			wanted := rpad((random(1, 2) * 100)::text, 800, '.');
			SELECT count(*) INTO claims FROM seats WHERE seat = wanted;
			ASSERT claims <= 1, format('a seat has %s claims', claims);
			PERFORM pg_sleep(0.002);
			IF claims = 0 THEN INSERT INTO seats VALUES (wanted); ELSE DELETE FROM seats WHERE seat = wanted; END IF;
			COMMIT;
		END LOOP;
	END $$};

# The statements that make one of %TABLES.
sub create
{
	my ($table) = @_;

	return expand(
		$table, qq{
		CREATE {kind} TABLE {name}_bands WITH (autovacuum_enabled = off, vacuum_truncate = off) AS
			SELECT band, anchor, CASE WHEN anchor THEN 5 ELSE band % 2 * 40 END AS size, 0::bigint AS generation
			FROM generate_series(0, {last_band}) band, LATERAL (SELECT (band + 1) % {anchor_every} = 0 AS anchor) a;
		$CREATE_ROWS; $FILL});
}

# The statements that make everything but the temporary table.
sub set_up
{
	return join ';', (map { expand($_, $ROUTINES) } sort keys %TABLES),
	  (map { create($_) } qw(steady moving unlogged)), $LEDGER, $SEATS;
}

# Statements that give a table new files and the same rows, for use in a transaction.
sub truncate_and_fill { return expand($_[0], "TRUNCATE {table}; $FILL"); }
sub drop_and_create { return expand($_[0], "DROP TABLE {table}; $CREATE_ROWS; $FILL"); }

# The second TRUNCATE of a transaction keeps the files, and so puts other pages
# under the old numbers.  The session has by then read the old ones many times.
sub truncate_twice
{
	my ($table) = @_;
	my $check = expand($table, 'SELECT count({name}_check(0, way)) FROM generate_series(1, 10), generate_series(9, 10) way');

	return join ';', (truncate_and_fill($table), $check) x 2;
}

1;

/*-------------------------------------------------------------------------
 *
 * history_generator.c
 *	  Fills the history's folder with the past of an imaginary busy server.
 *
 * It makes one hour with the extension's own redaction, encoder and thinning.
 * No file refers to another, so copies of that hour with their times moved are
 * as large, and as slow to read, as different hours would be.
 *
 * The server has 200 pooled connections of 5 applications.  They run 400
 * statements of 150 to 900 bytes, with new constants each time.  A sixth of the
 * active sessions wait for hot rows, and once an hour there is a DDL outage.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>

#include "common/pg_prng.h"
#include "fmgr.h"
#include "store/history_encoder.h"
#include "store/history_folder.h"
#include "store/history_thinning.h"
#include "store/redaction.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

PG_MODULE_MAGIC;

#define CONNECTIONS 200
#define STATEMENTS 400
#define TABLES 60
#define WAITS_PER_BATCH 12
#define BATCH_SECONDS 3
#define OUTAGE_START 1200
#define OUTAGE_SECONDS 40
#define HOUR_START (10000 * USECS_PER_DAY)

static const char *const applications[] = {"checkout", "catalog-api", "billing worker", "search indexer", "admin"};
static const char *const roles[] = {"shop", "shop_readonly", "billing"};
static const char *const events[][2] = {
	{NULL, NULL}, {NULL, NULL}, {NULL, NULL}, {"IO", "DataFileRead"}, {"IO", "DataFileRead"}, {"IO", "WalSync"},
	{"LWLock", "WALWrite"}, {"LWLock", "BufferContent"}, {"LWLock", "LockManager"}, {"Client", "ClientRead"},
};

static pg_prng_state prng;
static uint64 next_seq;

PG_FUNCTION_INFO_V1(generate_history);

static int
below(int limit)
{
	return (int) pg_prng_uint64_range(&prng, 0, limit - 1);
}

static const char *
statement(int number)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "/* request %d */ SELECT t.id", below(1000000000));
	for (int i = 0; i < 2 + number * 7 % 40; i++)
		appendStringInfo(&sql, ", t.field_%x", (number + 1) * 40503 * (i + 1) % 65521);
	appendStringInfo(&sql, " FROM table_%d t WHERE t.customer = 'customer-%d' AND t.amount > %d.%02d AND t.id IN (%d",
					 number % TABLES, below(1000000), below(10000), below(100), below(1000000));
	for (int i = below(10); i > 0; i--)
		appendStringInfo(&sql, ", %d", below(1000000));
	appendStringInfoString(&sql, ")");
	return pgc_redact(sql.data);
}

static PgcSampledParty
party(int connection, int number)
{
	return (PgcSampledParty)
	{
		.pid = 2000000 + connection * 37,
			.userid = 16400 + connection % lengthof(roles),
			.usename = roles[connection % lengthof(roles)],
			.dbid = 16384,
			.datname = "shop",
			.application_name = applications[connection % lengthof(applications)],
			.queryid = (int64) ((number + 1) * UINT64CONST(0x9E3779B97F4A7C15)),
			.query = statement(number),
	};
}

/* A few statements run often, and most rarely. */
static PgcSampledParty
any_party(int connection)
{
	return party(connection, below(1 + below(STATEMENTS)));
}

static PgcSampledObject
table_object(int table, bool is_row)
{
	PgcSampledObject object = {.dbid = 16384,.relid = 20000 + table,.name = psprintf("public.table_%d", table)};

	if (is_row)
	{
		SET_LOCKTAG_TRANSACTION(object.tag, 900000000 + below(5000));
		ItemPointerSet(&object.ctid, below(50000), 1 + below(100));
	}
	else
		SET_LOCKTAG_RELATION(object.tag, object.dbid, object.relid);
	object.locktype = LockTagTypeNames[object.tag.locktag_type];
	return object;
}

/* Session 0 is the root of whatever waits for a lock. */
static PgcSampledSession
session_at(TimestampTz time, int index, int connection, TimestampTz outage_start)
{
	int			event = below(lengthof(events));
	PgcSampledSession session = {
		.who = any_party(connection),
		.client_addr = psprintf("10.0.3.%d", connection % 20),
		.backend_type = "client backend",
		.kind = "client",
		.state = "active",
		.wait_event_type = events[event][0],
		.wait_event = events[event][1],
		.state_change = time - below(200000),
		.wait_start = events[event][0] != NULL ? time : 0,
		.blocker = PGC_SAMPLE_NOBODY,
		.root = PGC_SAMPLE_NOBODY,
	};

	session.xact_start = session.state_change - below(400000);
	if (index == 0)
	{
		session.lock_query = statement(outage_start != 0 ? 0 : below(8));
		session.blocking_since = session.xact_start = outage_start != 0 ? outage_start : session.xact_start;
		session.state = outage_start != 0 ? "idle in transaction" : "active";
	}
	else if (outage_start != 0 || below(6) == 0)
	{
		session.object = table_object(outage_start != 0 ? 0 : below(4), outage_start == 0);
		session.wait_event_type = "Lock";
		session.wait_event = session.object.locktype;
		session.wait_start = outage_start != 0 ? outage_start : session.state_change;
		session.mode = outage_start == 0 ? ShareLock : index == 1 ? AccessExclusiveLock : AccessShareLock;
		session.blocker = outage_start != 0 && index > 1 ? 1 : 0;
		session.blocker_holds = session.blocker == 0;
		session.blocker_mode = session.blocker == 0 ? RowExclusiveLock : AccessExclusiveLock;
		session.root = 0;
	}
	return session;
}

static void
add_sample(PgcEncoder *encoder, int second, int nsessions)
{
	bool		is_outage = second >= OUTAGE_START && second < OUTAGE_START + OUTAGE_SECONDS;
	PgcSampledSession *sessions = palloc(nsessions * sizeof(PgcSampledSession));
	PgcSample	sample = {
		.time = HOUR_START + second * USECS_PER_SEC + below(2000),
		.duration_us = USECS_PER_SEC - 1000 + below(2000),
		.horizon = FullTransactionIdFromU64(900000000 + second * 3000),
		.sessions = sessions,
		.nsessions = nsessions,
	};
	int			spacing = Max(CONNECTIONS / nsessions, 1);

	for (int i = 0; i < nsessions; i++)
		sessions[i] = session_at(sample.time, i, i * spacing + (is_outage ? 0 : below(spacing)),
								 is_outage ? HOUR_START + OUTAGE_START * USECS_PER_SEC : 0);
	pgc_encode_sample(encoder, &sample);
}

static void
add_waits(PgcEncoder *encoder, TimestampTz time, int count, bool are_long)
{
	PgcPastWait *waits = palloc0(count * sizeof(PgcPastWait));
	PgcPastBlame *blame = palloc0(count * sizeof(PgcPastBlame));

	for (int i = 0; i < count; i++)
	{
		PgcPastWait *wait = &waits[i];
		int			number = below(16);

		wait->seq = next_seq++;
		wait->repeats = are_long ? 1 : 1 + below(40);
		wait->longest_us = are_long ? OUTAGE_SECONDS * USECS_PER_SEC - below(100000) : 10000 + below(90000);
		wait->wait_us = wait->repeats * wait->longest_us;
		wait->wait_end = time - below(100000);
		wait->wait_start = wait->wait_end - (are_long ? (int64) wait->wait_us : 200000 + below(2500000));
		wait->outcome = "granted";
		wait->who = party(number + 15 * below(13), number);
		wait->object = table_object(are_long ? 0 : number % 4, !are_long);
		wait->mode = are_long ? AccessShareLock : ShareLock;
		wait->blocker = any_party(number + 15 * below(13));
		wait->nblockers = 1;
		wait->root_pid = wait->blocker_pids[0] = wait->blocker.pid;
		wait->blocker_kind = "client";
		wait->blocker_state = "active";
		wait->blocker_mode = ExclusiveLock;
		wait->blocker_holds = true;
		wait->blocker_xact_start = wait->wait_start - below(400000);
		wait->root_lock_query = wait->blocker_lock_query = statement(are_long ? 0 : number % 8);
		wait->root_application_name = wait->blocker.application_name;

		blame[i].from = wait->wait_start;
		blame[i].to = wait->wait_end;
		blame[i].wait_us = wait->wait_us;
		blame[i].new_waits = wait->repeats;
		blame[i].root = party(are_long ? 0 : number, are_long ? 0 : number % 8);
		blame[i].root.pid = 0;
		blame[i].kind = "client";
		blame[i].object = wait->object;
	}
	pgc_encode_waits(encoder, time, waits, count);
	pgc_encode_blame(encoder, time, blame, count);
}

static void
add_deadlock(PgcEncoder *encoder, TimestampTz time)
{
	PgcPastDeadlock members[2] = {0};

	for (int i = 0; i < 2; i++)
	{
		members[i].deadlock_id = next_seq;
		members[i].detected_at = time;
		members[i].victim = i == 0;
		members[i].who = any_party(i);
		members[i].object = table_object(i, true);
		members[i].mode = ShareLock;
		members[i].blocker_lock_query = statement(i);
	}
	members[0].blocker_pid = members[1].who.pid;
	members[1].blocker_pid = members[0].who.pid;
	next_seq++;
	pgc_encode_deadlocks(encoder, time, members, 2);
}

static StringInfo
make_hour(int nsessions)
{
	PgcFileHeader header = {.first_time = HOUR_START};
	PgcEncoder *encoder = pgc_encoder_create(&header, true);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "a second", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	pg_prng_seed(&prng, 1);
	next_seq = 1;
	for (int second = 0; second < SECS_PER_HOUR; second++)
	{
		TimestampTz time = HOUR_START + second * USECS_PER_SEC;

		CHECK_FOR_INTERRUPTS();
		add_sample(encoder, second, nsessions);
		if (second % BATCH_SECONDS == 0)
			add_waits(encoder, time, WAITS_PER_BATCH, false);
		if (second == OUTAGE_START + OUTAGE_SECONDS)
			add_waits(encoder, time, nsessions, true);
		if (second % 600 == 300)
			add_deadlock(encoder, time);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	return pgc_encoder_output(encoder);
}

static int
write_copy(const StringInfoData *original, TimestampTz hour)
{
	PgcHistoryFile file = {.hour = hour,.serial = hour / USECS_PER_SEC};
	PgcFrame	frame;
	StringInfoData copy;

	initStringInfo(&copy);
	(void) pgc_get_file_header(original->data, original->len, &file.header);
	file.header.first_time = hour;
	pgc_put_file_header(&copy, &file.header);
	while (pgc_get_frame(original->data + copy.len, original->len - copy.len, &frame))
	{
		frame.time += hour - HOUR_START;
		pgc_put_frame(&copy, &frame);
	}
	if (!pgc_write_file(pgc_file_path(&file), O_CREAT | O_TRUNC, copy.data, copy.len, false))
		ereport(ERROR, errmsg("%s", pgc_file_problem("write file", pgc_file_path(&file))));
	pfree(copy.data);
	return copy.len;
}

/*
 * generate_history(until, hours, sessions) makes the whole hours before "until".
 * Those that ended over a day ago are thinned, as the writer would have.
 * Returns the bytes written.
 */
Datum
generate_history(PG_FUNCTION_ARGS)
{
	TimestampTz until = PG_GETARG_TIMESTAMPTZ(0);
	StringInfo	full = make_hour(PG_GETARG_INT32(2));
	StringInfo	thinned = pgc_thin(full->data, full->len, HOUR_START, 1);
	int64		bytes = 0;

	for (int back = 1; back <= PG_GETARG_INT32(1); back++)
	{
		TimestampTz hour = until - until % USECS_PER_HOUR - back * USECS_PER_HOUR;

		CHECK_FOR_INTERRUPTS();
		bytes += write_copy(hour + USECS_PER_HOUR < GetCurrentTimestamp() - USECS_PER_DAY ? thinned : full, hour);
	}
	PG_RETURN_INT64(bytes);
}

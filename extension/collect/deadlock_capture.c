/*-------------------------------------------------------------------------
 *
 * deadlock_capture.c
 *	  Recording a deadlock, in its victim.
 *
 * This runs while the victim raises its error.  It has left its queue but still
 * holds its locks, so the other members are still waiting, and can be looked at.
 *
 * The server keeps the cycle that it found to itself, except for the error's
 * detail.  That has a line for each member, the victim first, and each is
 * blocked by the next.  In every translation a line's first number is the
 * member's pid, and the name of the mode that it wants is left as it is.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/deadlock_capture.h"
#include "inspect/secrets.h"
#include "store/deadlock_ring.h"
#include "store/lock_query.h"
#include "store/wait_marks.h"
#include "utils/timestamp.h"

/* What one line of the detail says */
typedef struct CycleLine
{
	int			pid;
	LOCKMODE	mode;
	PGPROC	   *proc;			/* NULL if it has gone */
} CycleLine;

/* "ShareLock" is also the end of other modes' names, so take the longest. */
static LOCKMODE
mode_in_line(const char *line, const char *end)
{
	LOCKMODE	found = NoLock;
	size_t		longest = 0;

	for (LOCKMODE mode = 1; mode <= MaxLockMode; mode++)
	{
		const char *name = GetLockmodeName(DEFAULT_LOCKMETHOD, mode);
		const char *at = strstr(line, name);

		if (at != NULL && at < end && strlen(name) > longest)
		{
			found = mode;
			longest = strlen(name);
		}
	}
	return found;
}

static PGPROC *
find_process(int pid)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount && pid != 0; i++)
	{
		if (ProcGlobal->allProcs[i].pid == pid)
			return &ProcGlobal->allProcs[i];
	}
	return NULL;
}

static int
parse_detail(const char *detail, CycleLine *lines, int max)
{
	int			count = 0;

	while (*detail != '\0' && count < max)
	{
		const char *end = detail + strcspn(detail, "\n");
		CycleLine  *line = &lines[count++];

		line->pid = (int) strtol(detail + strcspn(detail, "0123456789"), NULL, 10);
		line->mode = mode_in_line(detail, end);
		line->proc = find_process(line->pid);
		detail = *end != '\0' ? end + 1 : end;
	}
	return count;
}

static void
describe_member(PgcDeadlockMember *member, const CycleLine *line)
{
	PgcBlocker	ignored;

	member->session.pid = line->pid;
	member->name.horizon = ReadNextFullTransactionId();
	if (line->proc != NULL)
	{
		pgc_session_read(pgc_proc_ref(line->proc), &member->session, member->query, sizeof(member->query));
		pgc_hide_secrets(member->query);
		if (pgc_blockers(line->proc, &member->target, &ignored, 1) > 0)
		{
			pgc_target_add_tuple(&member->target, line->proc, false);
			pgc_target_add_context(&member->target, pgc_procno(line->proc), &member->session);
		}
	}
	member->target.mode = line->mode;
}

/*
 * The victim's request is no longer in the lock table.  If it never slept, it
 * was upgrading the very lock that the one other member waits for.
 */
static void
find_own_request(PgcDeadlockMember *members, int count, TimestampTz wait_start)
{
	LOCKMODE	mode = members[0].target.mode;

	if (wait_start != 0)
		(void) pgc_marked_request(wait_start, &members[0].target);
	else if (count == 2 && members[1].target.tag.locktag_lockmethodid != 0)
		pgc_target_init(&members[0].target, &members[1].target.tag, mode);
}

static void
describe_blocker(PgcDeadlockMember *member, const CycleLine *next)
{
	member->blocker_pid = next->pid;
	if (next->proc == NULL)
		return;
	member->blocker_userid = next->proc->roleId;
	member->blocker_dbid = next->proc->databaseId;
	if (member->target.tag.locktag_lockmethodid != 0)
	{
		PgcBlocker	blocker = pgc_as_blocker(next->proc, &member->target);

		pgc_lock_query(&blocker, &member->target, &member->blocker_lock_query);
	}
}

void
pgc_capture_deadlock(const char *detail, TimestampTz wait_start)
{
	/* The last member that we keep needs the line after its own. */
	CycleLine	lines[PGC_DEADLOCK_MAX_MEMBERS + 1];
	int			nlines = parse_detail(detail, lines, lengthof(lines));
	int			count = Min(nlines, PGC_DEADLOCK_MAX_MEMBERS);
	TimestampTz now = GetCurrentTimestamp();
	PgcDeadlockMember *members;

	/* A parallel leader raises its worker's error again. */
	if (nlines < 2 || lines[0].pid != MyProcPid)
		return;
	members = palloc_extended(sizeof(PgcDeadlockMember) * count, MCXT_ALLOC_ZERO | MCXT_ALLOC_NO_OOM);
	if (members == NULL)
		return;

	for (int i = 0; i < count; i++)
	{
		members[i].detected_at = now;
		describe_member(&members[i], &lines[i]);
	}
	find_own_request(members, count, wait_start);
	for (int i = 0; i < count; i++)
		describe_blocker(&members[i], &lines[(i + 1) % nlines]);

	pgc_deadlock_append(members, count);
	pfree(members);
}

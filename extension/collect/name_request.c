/*-------------------------------------------------------------------------
 *
 * name_request.c
 *	  Having a short-lived worker look names up in another database.
 *
 * A process can read only its own database's pg_class.  The worker, which is in
 * views/name_worker.c, connects, answers one sheet of questions and exits.  So
 * it never keeps a database busy for as long as DROP DATABASE is ready to wait.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/name_request.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"

struct PgcNameRequest
{
	dsm_segment *segment;
	BackgroundWorkerHandle *worker;
};

PgcNameRequest *
pgc_name_request_start(Oid dbid, const PgcNameQuestion *questions, int count)
{
	BackgroundWorker worker = {
		.bgw_name = "pg_contention name lookup",
		.bgw_type = "pg_contention name lookup",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "pg_contention",
		.bgw_function_name = "pgc_name_worker_main",
		.bgw_notify_pid = MyBackendType == B_BACKEND ? MyProcPid : 0,
	};
	Size		size = sizeof(PgcNameQuestion) * count;
	PgcNameRequest *request;
	PgcNameSheet *sheet;
	dsm_segment *segment;

	if (!IsUnderPostmaster || IsBinaryUpgrade)
		return NULL;
	segment = dsm_create(offsetof(PgcNameSheet, questions) + size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (segment == NULL)
		return NULL;

	sheet = dsm_segment_address(segment);
	sheet->dbid = dbid;
	sheet->answered = false;
	sheet->count = count;
	memcpy(sheet->questions, questions, size);

	request = palloc(sizeof(PgcNameRequest));
	request->segment = segment;
	worker.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment));
	if (RegisterDynamicBackgroundWorker(&worker, &request->worker))
		return request;

	dsm_detach(segment);
	pfree(request);
	return NULL;
}

bool
pgc_name_request_is_over(PgcNameRequest *request)
{
	pid_t		pid;

	return GetBackgroundWorkerPid(request->worker, &pid) == BGWH_STOPPED;
}

bool
pgc_name_request_end(PgcNameRequest *request, PgcNameQuestion *questions)
{
	const PgcNameSheet *sheet = dsm_segment_address(request->segment);
	bool		is_over = pgc_name_request_is_over(request);
	bool		answered = is_over && sheet->answered;

	if (answered)
		memcpy(questions, sheet->questions, sizeof(PgcNameQuestion) * sheet->count);
	if (!is_over)
		TerminateBackgroundWorker(request->worker);
	dsm_detach(request->segment);
	pfree(request->worker);
	pfree(request);
	return answered;
}

// Package runner carries jobs out.
//
// A job runs in slices. A slice claims the job's lease, runs whatever steps are ready, side by side, for about twenty
// seconds, and lets go. Everything that it learns goes to the database before it acts on it, in a transaction that also
// proves the lease, so resuming after a crash is ordinary running. River only says when a slice should run: our own
// tables hold the truth, and a sweep enqueues any job that has been left lying.
//
// # Leases
//
// River queues a slice in the transaction that makes its job runnable. The lease stands beside River because River cannot
// fence a worker: it rescues a stuck job only after minutes, and does not stop the worker that it gave up on from
// writing. On SQLite the file's lock proves at start-up that every earlier lease is dead. On PostgreSQL a lease lasts
// 20 s, and a worker that cannot renew it stops 5 s before that. Each transaction of a step renews the lease, so a worker
// that has been replaced can store nothing, and sends nothing.
//
// # Repeating a call
//
// A call that takes no requestId is repeated only after its target has been read. If Google has forgotten an operation,
// the resource is inspected. An insert that never got an answer is kept in the ledger without an id, and a resource of
// that name counts as ours only if it was created within 20 minutes of the call.
//
// Only Google's own answer says anything about a resource. A redirect, a success that is not a JSON object, a resource
// without a name and an error that is not in Google's format all count as no answer, whatever their status. So a
// gateway's 404 never means that something is gone.
//
// # Locks, commands and events
//
// A job locks the resources that it changes until it pauses, ends, or has only waiting left. Cancel, pause and abort are
// commands stored on the job, which the runner takes at its next turn. Events are numbered without gaps, so a stream
// resumes from any of them.
//
// # Children, stages and waits
//
// A step may be a child job. Until its turn comes, a child holds its request and the steps that were approved, and no
// lock. The parent then has the request prepared anew, and the child runs only if job.FirstBeyond finds no step beyond
// those.
//
// A campaign's steps are stages. A stage holds each group's bounds, which are its approved steps without their bodies,
// and makes the child when the group's turn comes. The child's revision states what the one in place does, and pins the
// campaign's image.
//
// A job that waits for a window or a freeze is deferred: paused, until a chore finds its wait over. job.Timing.Wait is
// the one function that says how long. It is asked when a job starts, and before each gated step.
package runner

package job

import "time"

// Retention is how long a job's log and steps outlive it, and how long a draft is kept untouched.
const Retention = 90 * 24 * time.Hour

// Pruned reports whether the job's steps have been deleted for their age.
func (j *Job) Pruned() bool {
	return len(j.Steps) == 0 && j.State.Ended() && time.Since(j.EndedAt) > Retention
}

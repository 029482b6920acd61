package main

import (
	"testing"

	"drover/web/webtest"
)

func TestRollbackKeepsAChangeThatNeededNoJob(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.Plan("web", "app-v1"))
	sh.run(t, "resize web --size 3", exitOK)
	sh.run(t, "drift web --keep all", exitOK, "group.targetSize")
	s.Apply(webtest.Plan("web", "app-v2", "group.targetSize", "3"))
	sh.run(t, "rollback web", exitOK, "Going back to revision 2")
	sh.run(t, "status web", exitOK, "3 of 3 VMs serving")
}

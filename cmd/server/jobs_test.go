package main

import (
	"path"
	"testing"

	"drover/handlers/api"
	"drover/web/webtest"
)

func TestAJobIsFoundByEitherNameOfAReplacedGroup(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.Plan("web", "app-v1"))
	s.Apply(webtest.Plan("web", "app-v2", "rollout.mode", "replace"))
	group := path.Base(printedJSON[[]api.Plan](t, sh.run(t, "plans --json", exitOK))[0].Link)
	s.Begin(webtest.Plan("web", "app-v1", "rollout.soak", "1h"))
	for _, name := range []string{"web", group} {
		sh.run(t, "status "+name, exitOK, "Roll out group "+group)
	}
	sh.run(t, "pause "+group, exitOK)
	sh.run(t, "abort web", exitOK)
	sh.run(t, "pause "+group, exitFailed, "has no job")
}

package main

import (
	"testing"

	"drover/internal/sandbox"
	"drover/web/webtest"
)

const patchDay = `kind: campaign
name: patch-day
image: projects/demo-project/global/images/family/base
stages:
  - {name: staging, select: {names: [stg-*]}}
  - {name: production, select: {names: ["*"]}}
`

func TestCampaignHaltsAndGoesOnFromTheCommandLine(t *testing.T) {
	inFolder(t, "patch-day.yaml", patchDay, "faulty.yaml", patchDay+"  - {name: last, select: {names: [a]}, parallel: 0}\n")
	s := webtest.Start(t, webtest.Options{})
	publish := func(name string, behaviour sandbox.Behaviour) {
		if err := s.Cloud.AddImage(name, "base", behaviour); err != nil {
			t.Fatal(err)
		}
	}
	publish("base-1", sandbox.Sound)
	for name, image := range map[string]string{"stg-web": "family/base", "web": "base-1", "legacy": "app-v1"} {
		s.Apply(webtest.Plan(name, image, "group.targetSize", "1", "rollout.soak", "0s", "rollout.deadline", "2s"))
	}
	user := shell{"DROVER_URL": s.URL}
	shell{}.run(t, "check patch-day.yaml", exitOK, "0 errors")
	shell{}.run(t, "check faulty.yaml", exitFailed, "faulty.yaml:7", "stages[2].parallel")
	user.run(t, "check patch-day.yaml --set image=projects/demo-project/global/images/nothing", exitFailed, "has no image nothing")
	user.run(t, "export patch-day.yaml", exitFailed, "is a campaign")

	publish("base-2", sandbox.Broken)
	user.run(t, "apply patch-day.yaml --dry-run", exitOK, "Campaign patch-day: base-2", "legacy (demo-project, us-central1-a): left out", "Expected time")
	user.run(t, "apply patch-day.yaml", exitFailed, "Halted in stage staging by stg-web", "leave-out")
	user.run(t, "abort patch-day", exitOK, "Taken back")

	publish("base-3", sandbox.Sound)
	user.run(t, "apply patch-day.yaml", exitOK, "2 groups on base-3, and 1 left out")
	user.run(t, "apply patch-day.yaml", exitOK, "Nothing to do")
	user.run(t, "rollout web --image base-1 --update-image", exitUsage, "--image")
	user.run(t, "rollout web --image base-1", exitOK, "base-3 -> ")
}

func TestADryRunCountsAnEditOfACampaignAsAChange(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	if err := s.Cloud.AddImage("base-1", "base", sandbox.Sound); err != nil {
		t.Fatal(err)
	}
	s.Apply(webtest.Plan("stg-web", "base-1"))
	sh["stdin"] = patchDay
	sh.run(t, "apply - --dry-run --exit-code", exitWouldChange, "Only the saved campaign changes")
	sh.run(t, "apply -", exitOK)
	sh.run(t, "apply - --dry-run --exit-code", exitOK, "Nothing to do")
	sh.run(t, "apply - --dry-run --exit-code --set follow=true", exitWouldChange)
}

package main

import (
	"testing"

	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web"
	"drover/web/webtest"
)

func TestImagesNamesWhatIsBehindAndWhatIsStuck(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{Configure: func(config *web.Config) {
		config.Open, config.Projects = false, []string{sandbox.Project, sandbox.StagingProject}
	}})
	sh := shell{"DROVER_URL": s.URL, "DROVER_TOKEN": webtest.Token}
	for _, err := range []error{
		s.Cloud.AddImage("base-1", "base", sandbox.Sound),
		s.Cloud.AddGroup(sandbox.GroupSpec{Name: "web", Size: 2, Image: "base-1"}),
		s.Cloud.AddImage("base-2", "base", sandbox.Sound),
		s.Cloud.AddGroup(sandbox.GroupSpec{Name: "legacy", Size: 1, Image: "talos"}),
		s.Cloud.DeleteImage("talos"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	s.Apply(webtest.VM("box", "base-1"))

	sh.run(t, "images", exitOK, "cannot grow or repair: legacy", "behind: web", "base-2")
	images := printedJSON[[]api.Image](t, sh.run(t, "images --json", exitOK))
	if len(images) != 2 || images[0].State != "gone" || !images[0].Groups[0].Stuck || !images[1].Behind || images[1].VMs != 3 {
		t.Errorf("the images are %+v", images)
	}
	outsider := shell{"DROVER_URL": s.URL, "DROVER_TOKEN": s.NewToken("reader", sandbox.StagingProject, access.Viewer)}
	outsider.run(t, "images", exitOK, "No images are in use")
}

package api_test

import (
	"net/http"
	"testing"

	"drover/handlers/api"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestImportIsComparedAndAdoptedAsItRuns(t *testing.T) {
	s := webtest.Start(t, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "web", Size: 2}, {Name: "other", Size: 1}}})
	result := post[api.Import](t, s, "/import", webtest.TerraformState("web", 3))
	web := result.Plans[0]
	if c := web.Comparison; !c.Adoptable || len(c.Changes) != 1 || c.Changes[0].Field != "group.targetSize" || len(web.Notes) != 1 || len(result.Notes) != 1 {
		t.Fatalf("got %+v and %+v", result, c)
	}
	call[any](t, s, http.StatusUnprocessableEntity, http.MethodPost,
		"/import/adopt?resource=projects/demo-project/zones/us-central1-a/instanceGroupManagers/other", string(web.Plan))
	if adopted := post[api.Plan](t, s, "/import/adopt?resource="+web.Resource, string(web.Plan)); adopted.Revision != 1 || adopted.AppliedRevision != 1 {
		t.Errorf("adopted %+v", adopted)
	}
	call[any](t, s, http.StatusConflict, http.MethodPost, "/import/adopt?resource="+web.Resource, string(web.Plan))

	refusal := call[struct{ Error api.Error }](t, s, http.StatusUnprocessableEntity, http.MethodPost, "/import", `module "web" {}`)
	if refusal.Error.Command != "terraform plan -out=tfplan && terraform show -json tfplan > plan.json" {
		t.Errorf("got %+v", refusal)
	}
}

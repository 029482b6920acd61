package sandbox_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"drover/internal/sandbox"
)

func TestTheProjectsPolicyGuardsItsEtagAndConditions(t *testing.T) {
	cloud, err := sandbox.New(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	post := func(verb, body string, status int, words string) {
		t.Helper()
		answer := httptest.NewRecorder()
		cloud.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/projects/demo-project:"+verb, strings.NewReader(body)))
		if answer.Code != status || !strings.Contains(answer.Body.String(), words) {
			t.Errorf("%s %s: got %d %s, want %d with %s", verb, body, answer.Code, answer.Body, status, words)
		}
	}
	first := cloud.ProjectPolicy().Etag
	policy := func(version int, role string) string {
		return fmt.Sprintf(`{"policy": {"version": %d, "etag": %q, "bindings": [{"role": %q, "members": ["group:a@example.com"]}]}}`, version, first, role)
	}
	post("getIamPolicy", `{}`, http.StatusOK, "_withcond_")
	post("getIamPolicy", `{"options": {"requestedPolicyVersion": 3}}`, http.StatusOK, `"condition"`)
	post("setIamPolicy", policy(1, "roles/owner"), http.StatusBadRequest, "cannot be less than")
	post("setIamPolicy", policy(3, "roles/nonsense"), http.StatusBadRequest, "not supported")
	post("setIamPolicy", policy(3, "roles/owner"), http.StatusOK, "auditConfigs")
	post("setIamPolicy", policy(3, "roles/owner"), http.StatusConflict, "ABORTED")
}

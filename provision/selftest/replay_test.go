package selftest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/sandbox"
)

// replay sends a recording's calls to the sandbox at their recorded times. The two clouds differ in pace and in the names
// that they make up, so answers are not compared one by one. What is compared, for each kind of call, is all that was
// ever answered: the statuses, the fields, and the values of enums.
type replay struct {
	cloud *sandbox.Cloud
	// names has the sandbox's word for each of Google's operations, VMs, disks and fingerprints.
	names             map[string]string
	recorded, replied map[string]bool
}

func differences(t *testing.T, recording []byte) (found []string) {
	t.Helper()
	r := replay{must(sandbox.New(sandbox.Options{OpDelay: time.Second, BootDelay: 4 * time.Second})), map[string]string{}, map[string]bool{}, map[string]bool{}}
	must(0, r.cloud.AddGroup(sandbox.GroupSpec{Name: "bystander", Size: 1})) // so that no name is the recorded one by chance
	began := time.Now()
	for line := range bytes.Lines(recording) {
		var e Exchange
		must(0, json.Unmarshal(line, &e))
		time.Sleep(time.Until(began.Add(time.Duration(e.Millis) * time.Millisecond)))
		reply := httptest.NewRecorder()
		r.cloud.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), e.Method, r.translate(e.Target), strings.NewReader(r.translate(string(e.Request)))))
		r.learnNames(e.Response, reply.Body.Bytes())
		if reply.Code != e.Status {
			t.Logf("%s %s got %d from Google, and from the sandbox %s", e.Method, e.Target, e.Status, reply.Body)
		}
		noteAnswer(r.recorded, kindOf(e), e.Status, e.Response)
		noteAnswer(r.replied, kindOf(e), reply.Code, reply.Body.Bytes())
	}
	if len(r.recorded) == 0 {
		t.Fatal("the recording is empty")
	}
	for _, fact := range slices.Sorted(maps.Keys(r.recorded)) {
		if !r.replied[fact] {
			found = append(found, "only Google: "+fact)
		}
	}
	for _, fact := range slices.Sorted(maps.Keys(r.replied)) {
		if !r.recorded[fact] {
			found = append(found, "only the sandbox: "+fact)
		}
	}
	return found
}

var (
	token       = regexp.MustCompile(`[-\w+=]+`)
	fingerprint = regexp.MustCompile(`"fingerprint":"[^"]*"`)
	publicImage = regexp.MustCompile(imageProject + `/global/images/debian-12-[-\w]+`)
	// nameInPath matches a collection, the second of each pair of segments being a name.
	nameInPath = regexp.MustCompile(`([^/]+)/[^/]+`)
	enumValue  = regexp.MustCompile(`^"[A-Z][A-Z_]+"$`)
)

func (r replay) translate(text string) string {
	known := func(recorded string) string {
		if own, ok := r.names[recorded]; ok {
			return own
		}
		return recorded
	}
	text = fingerprint.ReplaceAllStringFunc(text, known)
	return publicImage.ReplaceAllString(token.ReplaceAllStringFunc(text, known), imageProject+"/global/images/family/debian-12")
}

type answer struct {
	Kind, Name, Fingerprint string
	ManagedInstances        []struct {
		Instance                 string
		PreservedStateFromPolicy struct {
			Disks map[string]struct{ Source string }
		}
	}
	Disks []struct{ Source string }
}

func (r replay) learnNames(recorded, replied []byte) {
	var google, own answer
	if json.Unmarshal(recorded, &google) != nil || json.Unmarshal(replied, &own) != nil {
		return
	}
	if google.Kind == "compute#operation" && own.Kind == google.Kind {
		r.names[google.Name] = own.Name
	}
	r.names[`"fingerprint":"`+google.Fingerprint+`"`] = `"fingerprint":"` + own.Fingerprint + `"`
	// A VM that is new to both is the same one if it is in the same zone.
	for _, vm := range google.ManagedInstances {
		for _, twin := range own.ManagedInstances {
			zone, name := path.Split(vm.Instance)
			twinZone, twinName := path.Split(twin.Instance)
			if zone == twinZone && !slices.Contains(slices.Collect(maps.Values(r.names)), twinName) {
				r.pair(name, twinName)
			}
			if r.names[name] != twinName {
				continue
			}
			for device, disk := range vm.PreservedStateFromPolicy.Disks {
				r.pair(disk.Source, twin.PreservedStateFromPolicy.Disks[device].Source)
			}
		}
	}
	for i, disk := range google.Disks[:min(len(google.Disks), len(own.Disks))] {
		r.pair(disk.Source, own.Disks[i].Source)
	}
}

// pair takes two names or links for the same resource, unless the first is known already.
func (r replay) pair(recorded, own string) {
	if name := path.Base(recorded); own != "" && r.names[name] == "" {
		r.names[name] = path.Base(own)
	}
}

// kindOf returns a call with its names left out, such as "POST regions/*/instanceGroupManagers/*/resize".
func kindOf(e Exchange) string {
	resource, _, _ := strings.Cut(e.Target, "?")
	_, resource, _ = strings.Cut(resource, "/projects/"+standInProject+"/")
	resource, global := strings.CutPrefix(resource, "global/")
	resource = nameInPath.ReplaceAllString(resource, "$1/*")
	if global {
		resource = "global/" + resource
	}
	return e.Method + " " + resource
}

func noteAnswer(facts map[string]bool, kind string, status int, body json.RawMessage) {
	facts[fmt.Sprintf("%s answers %d", kind, status)] = true
	noteFields(facts, kind+" has ", body)
}

func noteFields(facts map[string]bool, at string, value json.RawMessage) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			noteFields(facts, at+"."+name, member)
		}
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			noteFields(facts, at+"[]", item)
		}
	case enumValue.Match(value):
		facts[at+" = "+string(value)] = true
	default:
		facts[at] = true
	}
}

// TestReplay sends a recording's calls to the sandbox at their recorded times, on a simulated clock. For each kind of
// call it lists the statuses, fields and enum values that only Google, or only the sandbox, ever answered with. It does
// not compare other values or timing, and a state that one side passes through quickly may be listed too.
func TestReplay(t *testing.T) {
	dir := os.Getenv("DROVER_TEST_REPLAY")
	if dir == "" {
		t.Skip("DROVER_TEST_REPLAY does not name a directory that drover selftest --record has written")
	}
	recording := must(os.ReadFile(filepath.Join(filepath.Clean(dir), RecordingFile)))
	synctest.Test(t, func(t *testing.T) {
		if found := differences(t, recording); len(found) > 0 {
			t.Errorf("the sandbox differs from the recording:\n%s", strings.Join(found, "\n"))
		}
	})
}

func TestARecordingNamesNobodyAndReplaysWithOnlyItsRealDifferences(t *testing.T) {
	t.Parallel()
	inBubble(t, "of the staging project on the Shared VPC", false, func(t *testing.T) {
		recorder := NewRecorder(sandbox.StagingProject, "probe")
		newField := says(`"baseInstanceName":`, `"novelty":"SHINY","baseInstanceName":`)
		verdicts, err := trial{project: sandbox.StagingProject, subnet: "projects/demo-host/regions/us-central1/subnetworks/shared",
			extras: Extras, quirk: newField, recorder: recorder}.run(t)
		if err != nil || len(verdicts) != 1 {
			t.Fatalf("got %v, %v", verdicts, err)
		}
		var recording bytes.Buffer
		must(0, recorder.Save(&recording))
		for _, secret := range []string{sandbox.StagingProject, "210987654321", sandbox.HostProject, "networks/shared", "gserviceaccount", ": staged"} {
			if strings.Contains(recording.String(), secret) {
				t.Errorf("the recording holds %q", secret)
			}
		}
		want := []string{
			`only Google: GET regions/*/instanceGroupManagers/* has .novelty = "SHINY"`,
			`only Google: GET zones/*/instanceGroupManagers/* has .novelty = "SHINY"`,
		}
		if found := differences(t, recording.Bytes()); !slices.Equal(found, want) {
			t.Errorf("got:\n%s", strings.Join(found, "\n"))
		}
	})
}

func TestRecorderKeepsOnlyTheTestsOwnCallsAndHidesWhatIsPrivate(t *testing.T) {
	t.Parallel()
	const vm = `{"name": "probe-1", "user": "principal://pool/subject/ci", "note": "Ask admin@corp.example about acme-prod, project 55512345.",
		"metadata": {"items": [{"key": "ssh-keys", "value": "private"}]}, "properties": {"metadata": {"env": "private"}}, "image": "projects/debian-cloud/x"}`
	recorder := NewRecorder("acme-prod", "probe")
	google := quirky{quirk: func(*http.Request, http.RoundTripper) (*http.Response, error) {
		reply := httptest.NewRecorder()
		_, err := reply.WriteString(vm)
		return reply.Result(), err
	}}
	for _, target := range []string{"/projects/acme-prod/instances/probe-1", "/projects/acme-prod/instances/probe-1", "/projects/acme-prod/instances"} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		request.Header.Set("Authorization", "Bearer private")
		response, err := recorder.Wrap(google).RoundTrip(request)
		must(0, err)
		must(0, response.Body.Close())
	}
	var recording strings.Builder
	must(0, recorder.Save(&recording))
	_, got, _ := strings.Cut(recording.String(), ",")
	const want = `"method":"GET","target":"/projects/demo-project/instances/probe-1","status":200,"response":{"image":"projects/debian-cloud/x",` +
		`"metadata":{"items":[{"key":"ssh-keys","value":"(hidden)"}]},"name":"probe-1","note":"Ask hidden@example.com about demo-project, project 123456789012.",` +
		`"properties":{"metadata":{"env":"(hidden)"}},"user":"(hidden)"}}` + "\n"
	if got != want {
		t.Errorf("got %s", got)
	}
}

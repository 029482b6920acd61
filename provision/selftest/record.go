package selftest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// RecordingFile is the name of a recording in its directory.
const RecordingFile = "traffic.jsonl"

// Exchange is one line of a recording: a call and Google's answer. It has no headers, and so no token.
type Exchange struct {
	// Millis is when the answer came, from the start of the recording.
	Millis int64  `json:"millis"`
	Method string `json:"method"`
	// Target is the path with its query.
	Target   string          `json:"target"`
	Request  json.RawMessage `json:"request,omitempty"`
	Status   int             `json:"status"`
	Response json.RawMessage `json:"response"`
}

// Recorder keeps the calls about one test's own resources. Lists and the project's settings tell of other people's, so
// it leaves them out. So it does an answer that only repeats the last one to the same read.
type Recorder struct {
	project, name string
	began         time.Time

	mu        sync.Mutex
	exchanges []Exchange
	last      map[string]string
}

// NewRecorder returns a recorder for the test whose plan has that project and name.
func NewRecorder(project, name string) *Recorder {
	return &Recorder{project: project, name: name, began: time.Now(), last: map[string]string{}}
}

// Wrap is for gcp.Options.Observe.
func (r *Recorder) Wrap(next http.RoundTripper) http.RoundTripper { return recording{r, next} }

type recording struct {
	recorder *Recorder
	next     http.RoundTripper
}

func (r recording) RoundTrip(request *http.Request) (*http.Response, error) {
	exchange := Exchange{Method: request.Method, Target: request.URL.RequestURI()}
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil {
			exchange.Request, _ = io.ReadAll(body) // it is in memory
		}
	}
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	exchange.Status, exchange.Response = response.StatusCode, body
	r.recorder.add(exchange)
	passed := *response
	passed.Body = io.NopCloser(bytes.NewReader(body))
	return &passed, nil
}

func (r *Recorder) add(e Exchange) {
	own := strings.Contains(e.Target+string(e.Request), r.name) || strings.Contains(e.Target, "/operations/") && bytes.Contains(e.Response, []byte(r.name))
	if !own || !json.Valid(e.Response) { // a proxy's page may echo the request's headers
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	call := e.Method + e.Target
	if len(e.Request) == 0 && !strings.Contains(e.Target, "requestId=") && r.last[call] == string(e.Response) {
		return
	}
	r.last[call], e.Millis = string(e.Response), time.Since(r.began).Milliseconds()
	r.exchanges = append(r.exchanges, e)
}

// Save writes the recording, with nothing in it that names the project or its people.
func (r *Recorder) Save(w io.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, e := range r.exchanges {
		e.Request, e.Response = withoutMetadata(e.Request), withoutMetadata(e.Response)
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, withoutNames(lines.String(), r.project))
	return err
}

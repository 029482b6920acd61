package sandbox

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
)

const (
	batchPath = "/batch/compute/v1"
	maxBatch  = 1000
)

// respondToBatch answers a multipart request, each part of which is a whole HTTP request.
func (c *Cloud) respondToBatch(req *http.Request) (response, error) {
	_, params, err := mime.ParseMediaType(req.Header.Get("Content-Type"))
	if err != nil || req.Body == nil {
		return response{}, badRequest("badRequest", "A batch must be multipart/mixed.")
	}
	var out bytes.Buffer
	parts, answers := multipart.NewReader(http.MaxBytesReader(nil, req.Body, maxBodyBytes), params["boundary"]), multipart.NewWriter(&out)
	for n := 0; ; n++ {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) && n > 0 {
			break
		}
		if err != nil || n == maxBatch {
			return response{}, badRequest("badRequest", "A batch must hold between 1 and %d well-formed parts.", maxBatch)
		}
		// The blank lines end the headers of a request that has no body.
		inner, err := http.ReadRequest(bufio.NewReader(io.MultiReader(part, strings.NewReader("\r\n\r\n"))))
		if err != nil {
			return response{}, badRequest("badRequest", "Part %d of the batch is not an HTTP request.", n+1)
		}
		w, err := answers.CreatePart(textproto.MIMEHeader{
			"Content-Type": {"application/http"}, "Content-Id": {"<response-" + strings.Trim(part.Header.Get("Content-Id"), "<>") + ">"},
		})
		if err != nil {
			return response{}, err
		}
		answer := c.respondToCall(inner.WithContext(req.Context()))
		fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\n\r\n%s", answer.status, http.StatusText(answer.status), answer.contentType, answer.body)
	}
	err = answers.Close()
	return response{http.StatusOK, "multipart/mixed; boundary=" + answers.Boundary(), out.Bytes()}, err
}

package gcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// The API is ahead of Google's client, which drops the fields that it does not know.

// Verbatim returns a context for a read, and a function that then gives its answer as Google sent it.
func Verbatim(ctx context.Context) (context.Context, func() json.RawMessage) {
	var reply atomic.Pointer[[]byte]
	reply.Store(new([]byte))
	return context.WithValue(ctx, replyKey{}, &reply), func() json.RawMessage { return *reply.Load() }
}

// WholeTemplate reads a template, and names the fields of its properties that the client has dropped.
func (c *Client) WholeTemplate(ctx context.Context, l plan.Link) (template *computepb.InstanceTemplate, unknown []string, err error) {
	ctx, reply := Verbatim(ctx)
	if template, err = c.Template(ctx, l); err != nil {
		return nil, nil, err
	}
	var sent struct{ Properties json.RawMessage }
	if err := json.Unmarshal(reply(), &sent); err != nil {
		return nil, nil, classify(err)
	}
	return template, dropped("instance", sent.Properties, plan.Canonical(template.GetProperties())), nil
}

// UnknownOfVM names the fields of a VM that the client drops.
func (c *Client) UnknownOfVM(ctx context.Context, l plan.Link) ([]string, error) {
	ctx, reply := Verbatim(ctx)
	vm, err := c.Instance(ctx, l)
	if err != nil {
		return nil, err
	}
	return dropped("instance", reply(), plan.Canonical(vm)), nil
}

// dropped lists the paths that have a value in one JSON document and not in the other.
func dropped(path string, sent, kept json.RawMessage) (paths []string) {
	var sentMembers, keptMembers map[string]json.RawMessage
	var sentItems, keptItems []json.RawMessage
	switch {
	case json.Unmarshal(sent, &sentMembers) == nil:
		_ = json.Unmarshal(kept, &keptMembers) // an absent object has no members
		for _, name := range slices.Sorted(maps.Keys(sentMembers)) {
			paths = append(paths, dropped(plan.Member(path, name), sentMembers[name], keptMembers[name])...)
		}
	case json.Unmarshal(sent, &sentItems) == nil:
		_ = json.Unmarshal(kept, &keptItems) // nor an absent list any items
		keptItems = append(keptItems, make([]json.RawMessage, len(sentItems))...)
		for i, item := range sentItems {
			paths = append(paths, dropped(plan.Item(path, i), item, keptItems[i])...)
		}
	case sent != nil && kept == nil:
		paths = []string{path}
	}
	return paths
}

type replyKey struct{}

// keepReply copies an answer's body to where the request's context asks, if it does.
func keepReply(request *http.Request, response *http.Response) error {
	to, wanted := request.Context().Value(replyKey{}).(*atomic.Pointer[[]byte])
	if !wanted {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	to.Store(&body)
	return err
}

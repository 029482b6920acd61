package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// A kind is a collection that can be read with get, list and aggregatedList.
type kind struct {
	noun   string
	scopes scopeSet
	names  func(r *call) []string      // in the call's scope, in any order
	find   func(r *call) proto.Message // nil if there is none
}

func namesUnder[T any](stored map[string]T, prefix string) (names []string) {
	for key := range stored {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// storedKind serves resources kept by path.
func storedKind[T any, M proto.Message](noun string, scopes scopeSet, stored map[string]T, show func(T) M) kind {
	return kind{
		noun: noun, scopes: scopes,
		names: func(r *call) []string { return namesUnder(stored, r.Scope+"/"+r.Collection+"/") },
		find: func(r *call) proto.Message {
			if item, ok := stored[r.path()]; ok {
				return show(item)
			}
			return nil
		},
	}
}

// fixedKind serves resources that follow from their names.
func fixedKind(noun string, scopes scopeSet, names func(r *call) []string, show func(r *call) proto.Message) kind {
	return kind{noun: noun, scopes: scopes, names: names, find: func(r *call) proto.Message {
		if slices.Contains(names(r), r.Name) {
			return show(r)
		}
		return nil
	}}
}

func asIs[T proto.Message](m T) T { return m }

func (c *Cloud) get(r *call) (any, error) {
	if m := c.kinds[r.Collection].find(r); m != nil {
		return m, nil
	}
	return nil, notFound(join("projects", r.Project, r.path()))
}

// A pager cuts one page out of items offered in ascending order of key. Its
// token is the last key sent, so a change between pages repeats or skips nothing else.
type pager struct {
	after string
	room  int
	last  string
	full  bool // an item was turned away
}

func (c *Cloud) newPager(r *call) (*pager, error) {
	p := &pager{room: c.opts.PageSize}
	if text := r.Query.Get("maxResults"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return nil, invalid("maxResults", text, "Must be greater than or equal to 0")
		}
		if n > 0 {
			p.room = min(p.room, n)
		}
	}
	after, err := base64.RawURLEncoding.DecodeString(r.Query.Get("pageToken"))
	if err != nil {
		return nil, invalid("pageToken", r.Query.Get("pageToken"), "Supplied page token is invalid.")
	}
	p.after = string(after)
	return p, nil
}

func (p *pager) take(key string) bool {
	if key <= p.after {
		return false
	}
	if p.room == 0 {
		p.full = true
		return false
	}
	p.room--
	p.last = key
	return true
}

func (p *pager) nextToken() string {
	if !p.full {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(p.last))
}

// collect returns the part of the page that lies in one scope.
func (c *Cloud) collect(r call, p *pager, keep filter) ([]json.RawMessage, error) {
	k := c.kinds[r.Collection]
	var items []json.RawMessage
	for _, r.Name = range slices.Sorted(slices.Values(k.names(&r))) {
		if p.full {
			break
		}
		show := sync.OnceValue(func() proto.Message { return k.find(&r) })
		if r.path() <= p.after || !keep.matches(r.Name, show) || show() == nil || !p.take(r.path()) {
			continue
		}
		item, err := protojson.Marshal(show())
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

type listReply[T any] struct {
	Kind          string   `json:"kind"`
	ID            string   `json:"id"`
	Items         T        `json:"items,omitempty"`
	NextPageToken string   `json:"nextPageToken,omitempty"`
	SelfLink      string   `json:"selfLink"`
	Unreachables  []string `json:"unreachables,omitempty"`
}

func newListReply[T any](r *call, kind string, items T, p *pager) listReply[T] {
	id := join("projects", r.Project, r.path())
	return listReply[T]{Kind: "compute#" + kind, ID: id, Items: items, NextPageToken: p.nextToken(), SelfLink: linkRoot + id}
}

func (c *Cloud) listParameters(r *call) (*pager, filter, error) {
	keep, err := parseFilter(r.Query.Get("filter"))
	if err != nil {
		return nil, nil, err
	}
	p, err := c.newPager(r)
	return p, keep, err
}

func (c *Cloud) list(r *call) (any, error) {
	p, keep, err := c.listParameters(r)
	if err != nil {
		return nil, err
	}
	items, err := c.collect(*r, p, keep)
	return newListReply(r, c.kinds[r.Collection].noun+"List", items, p), err
}

func (c *Cloud) aggregatedList(r *call) (any, error) {
	p, keep, err := c.listParameters(r)
	if err != nil {
		return nil, err
	}
	k := c.kinds[r.Collection]
	scopes := map[string]map[string]any{}
	var unreachable []string
	for _, scope := range c.catalog.scopes {
		if k.scopes&scopeType(scope) == 0 {
			continue
		}
		if c.unreachable(scope) {
			unreachable = append(unreachable, scope)
			scopes[scope] = scopeWarning("UNREACHABLE", "The scope '"+scope+"' could not be reached.", scope)
			continue
		}
		inScope := *r
		inScope.Scope = scope
		items, err := c.collect(inScope, p, keep)
		if err != nil {
			return nil, err
		}
		scopes[scope] = map[string]any{r.Collection: items}
		if len(items) == 0 {
			scopes[scope] = scopeWarning("NO_RESULTS_ON_PAGE", "No results for the scope '"+scope+"'.", scope)
		}
	}
	reply := newListReply(r, k.noun+"AggregatedList", scopes, p)
	reply.Unreachables = unreachable
	return reply, nil
}

func scopeWarning(code, message, scope string) map[string]any {
	return map[string]any{"warning": map[string]any{
		"code": code, "message": message, "data": []map[string]string{{"key": "scope", "value": scope}},
	}}
}

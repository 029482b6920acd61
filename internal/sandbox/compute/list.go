package compute

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Collection is a kind of resource that can be read with get, list and aggregatedList.
type Collection struct {
	Noun   string
	Scopes link.Scopes
	Names  func(r *rest.Call) []string         // in the call's scope, in any order
	Find   func(r *rest.Call) proto.Message    // nil if there is none
	NameOf func(scope, nameOrID string) string // set if a resource can be named by its id
	Public bool                                // other projects publish resources of this kind
	Shared bool                                // the host project has resources of this kind
}

// Stored serves resources kept by path.
func Stored[T any, M proto.Message](noun string, scopes link.Scopes, stored map[string]T, show func(T) M) Collection {
	return Collection{
		Noun: noun, Scopes: scopes,
		Names: func(r *rest.Call) []string { return values.NamesUnder(stored, r.Scope+"/"+r.Collection+"/") },
		Find: func(r *rest.Call) proto.Message {
			if item, ok := stored[r.Path()]; ok {
				return show(item)
			}
			return nil
		},
	}
}

// Fixed serves resources that follow from their names.
func Fixed(noun string, scopes link.Scopes, names func(r *rest.Call) []string, show func(r *rest.Call) proto.Message) Collection {
	return Collection{Noun: noun, Scopes: scopes, Names: names, Find: func(r *rest.Call) proto.Message {
		if slices.Contains(names(r), r.Name) {
			return show(r)
		}
		return nil
	}}
}

// ServeKept returns a new map by path, which is saved under key and served as a collection.
func ServeKept[T any, M proto.Message](c *API, key, name, noun string, scopes link.Scopes, show func(T) M) map[string]T {
	stored := sim.KeepMap[T](c.World, key)
	c.Serve(name, Stored(noun, scopes, stored, show))
	return stored
}

// AsIs shows a resource as it is stored.
func AsIs[T proto.Message](m T) T { return m }

func (c *API) get(r *rest.Call) (any, error) {
	if m := c.collections[r.Collection].Find(r); m != nil {
		return m, nil
	}
	return nil, apierror.NotFound(link.Join("projects", r.Project, r.Path()))
}

// A pager cuts one page out of items offered in ascending order of key. Its
// token is the last key sent, so a change between pages repeats or skips nothing else.
type pager struct {
	after string
	room  int
	last  string
	full  bool // an item was turned away
}

// newPager reads a call's maxResults and pageToken.
func (c *API) newPager(r *rest.Call) (*pager, error) {
	p := &pager{room: c.pageSize}
	if text := r.Query.Get("maxResults"); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return nil, apierror.Invalid("maxResults", text, "Must be greater than or equal to 0")
		}
		if n > 0 {
			p.room = min(p.room, n)
		}
	}
	after, err := base64.RawURLEncoding.DecodeString(r.Query.Get("pageToken"))
	if err != nil {
		return nil, apierror.Invalid("pageToken", r.Query.Get("pageToken"), "Supplied page token is invalid.")
	}
	p.after = string(after)
	return p, nil
}

// take reports whether the item with this key belongs on the page.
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

// nextToken returns nil on the last page.
func (p *pager) nextToken() *string {
	if !p.full {
		return nil
	}
	return new(base64.RawURLEncoding.EncodeToString([]byte(p.last)))
}

// Page returns the items that a call asks for, out of all in ascending order of key, and the token of any next page.
func Page[T any](c *API, r *rest.Call, all []T, key func(T) string) (page []T, nextToken *string, err error) {
	p, err := c.newPager(r)
	if err != nil {
		return nil, nil, err
	}
	page = values.Filter(all, func(item T) bool { return p.take(key(item)) })
	return page, p.nextToken(), nil
}

// An item is a resource that encoding/json can encode.
type item struct{ proto.Message }

func (i item) MarshalJSON() ([]byte, error) { return protojson.Marshal(i.Message) }

// pageInScope returns the part of the page that lies in one scope.
func (c *API) pageInScope(r rest.Call, p *pager, keep filter) (items []item) {
	k := c.collections[r.Collection]
	for _, r.Name = range slices.Sorted(slices.Values(k.Names(&r))) {
		if p.full {
			break
		}
		show := sync.OnceValue(func() proto.Message { return k.Find(&r) })
		if r.Path() > p.after && keep.matches(r.Name, show) && show() != nil && p.take(r.Path()) {
			items = append(items, item{show()})
		}
	}
	return items
}

// list serves both list and aggregatedList.
func (c *API) list(r *rest.Call) (any, error) {
	keep, filterErr := parseFilter(r.Query.Get("filter"))
	p, err := c.newPager(r)
	if err := cmp.Or(filterErr, err); err != nil {
		return nil, err
	}
	id, kind := link.Join("projects", r.Project, r.Path()), "compute#"+c.collections[r.Collection].Noun
	reply := listReply{ID: id, SelfLink: link.Root + id, Kind: kind + "List"}
	if r.Scope == link.Aggregated {
		reply.Kind = kind + "AggregatedList"
		if scopes, unreachable := c.pageByScope(*r, p, keep); len(scopes) > 0 {
			reply.Items, reply.Unreachables = scopes, unreachable
		}
	} else if items := c.pageInScope(*r, p, keep); len(items) > 0 {
		reply.Items = items
	}
	reply.NextPageToken = p.nextToken()
	return reply, nil
}

type listReply struct {
	Kind          string   `json:"kind"`
	ID            string   `json:"id"`
	Items         any      `json:"items,omitempty"`
	NextPageToken *string  `json:"nextPageToken,omitempty"`
	SelfLink      string   `json:"selfLink"`
	Unreachables  []string `json:"unreachables,omitempty"`
}

func (c *API) pageByScope(r rest.Call, p *pager, keep filter) (scopes map[string]any, unreachable []string) {
	scopes = map[string]any{}
	for _, r.Scope = range c.Catalog.Scopes {
		if c.collections[r.Collection].Scopes&link.ScopeKind(r.Scope) == 0 {
			continue
		}
		if c.Faults.IsUnreachable(r.Scope) {
			unreachable = append(unreachable, r.Scope)
			scopes[r.Scope] = scopeWarning("UNREACHABLE", "The scope '"+r.Scope+"' could not be reached.", r.Scope)
		} else if items := c.pageInScope(r, p, keep); len(items) > 0 {
			scopes[r.Scope] = map[string]any{r.Collection: items}
		} else {
			scopes[r.Scope] = scopeWarning("NO_RESULTS_ON_PAGE", "No results for the scope '"+r.Scope+"'.", r.Scope)
		}
	}
	return scopes, unreachable
}

func scopeWarning(code, message, scope string) map[string]any {
	return map[string]any{"warning": map[string]any{
		"code": code, "message": message, "data": []map[string]string{{"key": "scope", "value": scope}},
	}}
}

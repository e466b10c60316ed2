package endpoint

import "time"

// keepAliveEvery is well within the idle limits of common proxies.
const keepAliveEvery = 20 * time.Second

// watchList calls opened, and then changed whenever the caller's list of tools
// does. It returns when the client leaves, its token lapses, ended is closed
// or the node stops.
func (q *request) watchList(ended <-chan struct{}, opened, changed func()) {
	was := q.caller
	agent, token, unattended := was.Agent.UID, was.TokenID, was.Unattended
	digest := q.Dispatcher.View(&was).Digest
	q.caller.Snapshot, q.caller.Workspace, q.caller.Agent = nil, nil, nil // A stream may last for days, and must not keep them.
	opened()
	tick := time.NewTicker(keepAliveEvery)
	defer tick.Stop()
	for q.out.err == nil {
		snap, replaced := q.Snapshots.Watch()
		caller, valid := snap.Caller(agent, token, unattended, time.Now())
		if !valid {
			return
		}
		if now := q.Dispatcher.View(&caller).Digest; now != digest {
			digest = now
			changed()
		}
		select {
		case <-replaced:
		case <-tick.C:
			q.out.keepAlive()
		case <-ended:
			return
		case <-q.http.Context().Done():
			return
		case <-q.Stopping:
			return
		}
	}
}

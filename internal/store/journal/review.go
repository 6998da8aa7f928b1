package journal

import "time"

// Review is the part of a run's description that only a protected stack's has.
type Review struct {
	// Teams are those that may approve, as of the run's start, and Wait is how long they have.
	Teams []string      `msgpack:"teams" json:"teams"`
	Wait  time.Duration `msgpack:"wait" json:"-"`
	// Expires is set while the run waits for them, with the plan of that Round.
	Expires time.Time `msgpack:"expires,omitempty" json:"expires,omitzero"`
	Round   int       `msgpack:"round,omitempty" json:"round,omitempty"`
	// Local says that the run cannot go on without the command that started it.
	Local bool `msgpack:"local,omitempty" json:"-"`
	// ApprovedBy lists those who have approved that plan.
	ApprovedBy []string `msgpack:"approved_by,omitempty" json:"approved_by,omitempty"`
}

// InReview reports whether the run waits for a second person.
func (r *Run) InReview() bool {
	return r.Review != nil && !r.Review.Expires.IsZero() && r.Ended.IsZero()
}

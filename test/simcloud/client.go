package simcloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// Client is how providers and adapters call the cloud.
type Client struct {
	endpoint string
	region   string
	http     *http.Client
}

// NewClient returns a client for a region. An empty endpoint is taken from
// EnvURL or else URLFile, and an empty region is "default".
func NewClient(endpoint, region string) *Client {
	inFile, _ := os.ReadFile(URLFile) // Do reports a missing endpoint
	return &Client{
		endpoint: cmp.Or(endpoint, os.Getenv(EnvURL), string(inFile)),
		region:   cmp.Or(region, "default"),
		http:     &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
	}
}

// Do makes one call. It returns the cloud's refusal as an error, beside whatever
// else the cloud said. If a fault says so, it ends the process instead. A call that
// is throttled is made again, so its caller sees only that it took longer.
func (c *Client) Do(ctx context.Context, r Request) (Response, error) {
	for throttles := 0; ; throttles++ {
		answer, err := c.try(ctx, r)
		if !answer.Throttled {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return Response{}, ctx.Err()
		case <-time.After(backoff(throttles)):
		}
	}
}

func (c *Client) try(ctx context.Context, r Request) (Response, error) {
	if c.endpoint == "" {
		return Response{}, errors.New("set the provider's endpoint, or " + EnvURL)
	}
	r.Object.Region, r.PID, r.PPID = c.region, os.Getpid(), os.Getppid()
	body, err := json.Marshal(r)
	if err != nil {
		return Response{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint+"/call", bytes.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	reply, err := c.http.Do(post)
	if err != nil {
		return Response{}, err
	}
	defer reply.Body.Close()
	var answer Response
	if err := json.NewDecoder(reply.Body).Decode(&answer); err != nil {
		return Response{}, fmt.Errorf("the cloud answered %s: %w", reply.Status, err)
	}
	if answer.Crash {
		fmt.Fprintln(os.Stderr, "panic: injected crash")
		os.Exit(2)
	}
	if answer.Error != "" {
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}

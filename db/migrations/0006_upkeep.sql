-- +goose Up
-- With these, a page costs the same however many jobs have ended.
create index jobs_by_revision on jobs (plan_id, kind, revision, id);
create index jobs_open on jobs (id) where ended_at = 0;
create index jobs_open_by_key on jobs (project, location, name, id) where ended_at = 0;

-- The readiness probe writes here, to show that it can.
create table probes (
    id      text primary key,
    padding text not null
);

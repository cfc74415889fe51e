SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.agents (
    id text NOT NULL,
    namespace text NOT NULL,
    url text NOT NULL,
    url_key text NOT NULL,
    owner text NOT NULL,
    registered_at timestamp with time zone NOT NULL,
    reach integer NOT NULL,
    weight integer NOT NULL,
    labels text NOT NULL,
    draining boolean NOT NULL,
    probe text NOT NULL,
    pin_origin boolean NOT NULL,
    sent_card_digest text,
    permanent boolean NOT NULL,
    leases integer NOT NULL,
    lease_end text,
    lease_ended_at double precision,
    source_id text,
    hops integer NOT NULL,
    outcome text NOT NULL,
    reason text,
    card_digest text,
    card_url text,
    card_is_public boolean NOT NULL,
    signature text NOT NULL,
    endpoints text NOT NULL,
    guarded boolean NOT NULL,
    problems text NOT NULL,
    status text NOT NULL,
    kind text DEFAULT 'agent'::text NOT NULL,
    check_seconds integer DEFAULT 0 NOT NULL,
    timeout_seconds integer DEFAULT 0 NOT NULL,
    drained_by text,
    managed_by text,
    inherited text,
    not_ready text,
    degraded text,
    stale boolean DEFAULT false NOT NULL,
    lapse_reason text
);

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE TABLE public.alerts (
    id text NOT NULL,
    alert text NOT NULL
);

CREATE TABLE public.approval_requirements (
    id text NOT NULL
);

CREATE TABLE public.approvals (
    id text NOT NULL,
    namespace text NOT NULL,
    owner text NOT NULL,
    skill text NOT NULL,
    state text NOT NULL,
    decided_by text NOT NULL,
    decided_at timestamp with time zone NOT NULL
);

CREATE TABLE public.cards (
    digest text NOT NULL,
    card text NOT NULL,
    problems text NOT NULL,
    interfaces text NOT NULL,
    published bytea NOT NULL,
    parser_version integer DEFAULT 0 NOT NULL
);

CREATE TABLE public.changes (
    revision bigint NOT NULL,
    nonce text NOT NULL,
    previous_nonce text NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    before text,
    after text
);

CREATE TABLE public.checks (
    agent_id text NOT NULL,
    host text NOT NULL,
    due_at double precision NOT NULL,
    claim text,
    requested bigint NOT NULL,
    completed bigint NOT NULL,
    checked_at double precision,
    card_source text,
    etag text,
    wanted_until double precision DEFAULT '0'::double precision NOT NULL,
    owner text DEFAULT ''::text NOT NULL,
    lane integer DEFAULT 2 NOT NULL,
    cards_skipped integer DEFAULT 0 NOT NULL
);

CREATE TABLE public.clock (
    id integer NOT NULL,
    reading double precision NOT NULL,
    stored_at double precision NOT NULL
);

CREATE TABLE public.crawl_gaps (
    started_at double precision NOT NULL,
    ended_at double precision NOT NULL
);

CREATE TABLE public.drains (
    id text NOT NULL,
    owner text NOT NULL,
    drained_by text NOT NULL
);

CREATE TABLE public.evidence (
    skill_key text NOT NULL,
    agent_id text NOT NULL,
    witness text NOT NULL,
    role text NOT NULL,
    recent text NOT NULL,
    at double precision NOT NULL
);

CREATE TABLE public.head (
    id integer NOT NULL,
    revision bigint NOT NULL,
    nonce text NOT NULL,
    crawled_at double precision NOT NULL,
    unreliable_at double precision NOT NULL
);

CREATE TABLE public.history (
    agent_id text NOT NULL,
    revision bigint NOT NULL,
    kind text NOT NULL,
    at timestamp with time zone NOT NULL,
    status text NOT NULL,
    reason text,
    card_digest text,
    version text,
    changes text,
    condition text
);

CREATE TABLE public.leases (
    id text NOT NULL,
    agent_id text NOT NULL,
    seconds integer NOT NULL,
    expires_at double precision NOT NULL,
    lapsed boolean NOT NULL,
    not_ready text,
    holder text
);

CREATE TABLE public.notifier (
    id integer NOT NULL,
    holder text NOT NULL,
    held_until double precision NOT NULL,
    sequence bigint NOT NULL,
    has_baseline boolean NOT NULL
);

CREATE TABLE public.outbox (
    id text NOT NULL,
    webhook_id text NOT NULL,
    type text NOT NULL,
    event text NOT NULL,
    sequence bigint NOT NULL,
    queued_at double precision NOT NULL,
    owner text DEFAULT ''::text NOT NULL
);

CREATE TABLE public.receivers (
    id text NOT NULL,
    url text NOT NULL,
    secret text NOT NULL,
    deliveries text NOT NULL,
    dropped bigint NOT NULL
);

CREATE TABLE public.secrets (
    name text NOT NULL,
    secret bytea NOT NULL
);

CREATE TABLE public.skill_modes (
    agent_id text NOT NULL,
    skill_id text NOT NULL,
    direction text NOT NULL,
    media_type text NOT NULL
);

CREATE TABLE public.skill_tags (
    agent_id text NOT NULL,
    skill_id text NOT NULL,
    tag text NOT NULL
);

CREATE TABLE public.skills (
    agent_id text NOT NULL,
    skill_id text NOT NULL,
    name text NOT NULL,
    description text NOT NULL
);

CREATE TABLE public.tokens (
    id text NOT NULL,
    digest text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    owner text NOT NULL,
    namespaces text NOT NULL,
    read_namespaces text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    kind text NOT NULL,
    parent_id text,
    revoked boolean NOT NULL,
    call_namespaces text DEFAULT '[]'::text NOT NULL
);

CREATE TABLE public.usage_counts (
    series_id text NOT NULL,
    start bigint NOT NULL,
    span integer NOT NULL,
    resolves bigint NOT NULL,
    calls bigint NOT NULL,
    failures bigint NOT NULL,
    seconds double precision NOT NULL,
    max_seconds double precision NOT NULL
);

CREATE TABLE public.usage_series (
    id text NOT NULL,
    caller text NOT NULL,
    namespace text NOT NULL,
    skill_key text NOT NULL,
    agent_id text NOT NULL,
    agent_owner text NOT NULL,
    skill text NOT NULL,
    used_at double precision NOT NULL
);

CREATE TABLE public.vectors (
    model text NOT NULL,
    text_hash text NOT NULL,
    vector bytea NOT NULL
);

CREATE TABLE public.webhooks (
    id text NOT NULL,
    owner text NOT NULL,
    namespaces text NOT NULL,
    events text NOT NULL,
    format text NOT NULL,
    console_url text NOT NULL,
    token_id text NOT NULL,
    role text NOT NULL,
    name text,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    disabled boolean NOT NULL
);

COPY public.agents (id, namespace, url, url_key, owner, registered_at, reach, weight, labels, draining, probe, pin_origin, sent_card_digest, permanent, leases, lease_end, lease_ended_at, source_id, hops, outcome, reason, card_digest, card_url, card_is_public, signature, endpoints, guarded, problems, status, kind, check_seconds, timeout_seconds, drained_by, managed_by, inherited, not_ready, degraded, stale, lapse_reason) FROM stdin;
f067b4871c940677	team	http://127.0.0.1:36835/changing	a9a3f14899beae5a0c58918867c40332	翻译	2027-01-02 18:35:29.218429+00	1	3	{"zone":"队"}	f	task	t	\N	t	0	\N	\N	\N	0	live	\N	8ef960a6178b25115e493eaedb311a6b00ce03a8c972fa8dbfb74dad727c50a7	http://127.0.0.1:36835/changing/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	live	agent	0	0	\N	\N	\N	\N	\N	f	\N
b7f6e7401983c38a	default	http://127.0.0.1:36835/warming	2c95ae973bb0b213908f451dd7c99b09	admin	2027-01-02 18:35:31.636326+00	2	1	{}	f	task	f	\N	f	1	\N	\N	\N	0	live	\N	210e70e55896b87b8e090d5060becf52b905ac84934db0dd3319bf8467e2197a	http://127.0.0.1:36835/warming/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/warming/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	draining	agent	0	0	\N	\N	\N	Loading	\N	f	\N
b3fd2f0e0e30c273	default	http://127.0.0.1:36835/held	b252e286c9ec9f32cd98face8b2dc2cd	admin	2027-01-02 18:35:29.602496+00	2	1	{}	f	reachable	f	\N	f	1	\N	\N	\N	0	live	\N	b816cb0bfd2659d21278a1d1d2dc5866d1c9ab9eaa2f510ad5f73715f5b90eb0	http://127.0.0.1:36835/held/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	live	agent	0	0	\N	\N	\N	\N	\N	f	\N
78ce96d073035244	default	http://127.0.0.1:36835/left	d97a792aaf455eb29b658024bd1f5ab2	admin	2027-01-02 18:35:29.687471+00	2	1	{}	f	task	f	\N	f	0	released	1798914929.825427	\N	0	live	\N	cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980	http://127.0.0.1:36835/left/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	down	agent	0	0	\N	\N	\N	\N	\N	f	\N
f12314c55f803e63	default	http://127.0.0.1:36835/catalog.json	908dd758297235f790e0f0ca16b23659	admin	2027-01-02 18:35:30.604949+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	live	It is a catalog of 1 agents, which the registry follows.	\N	\N	f	none	[]	f	[]	live	catalog	0	0	\N	\N	\N	\N	\N	f	\N
be52fae8b8b1ff7b	default	http://127.0.0.1:36835/drained	64f71b9aac74bf47c1d449dd26e4d31b	admin	2027-01-02 18:35:29.850123+00	2	1	{}	t	task	f	\N	t	0	\N	\N	\N	0	live	\N	98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96	http://127.0.0.1:36835/drained/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	draining	agent	0	0	admin	\N	\N	\N	\N	f	\N
a6137b634cd7fad9	default	http://127.0.0.1:36835/guarded	a2de5d5d8f5fc8d28e0e94fc3a014bda	admin	2027-01-02 18:35:30.328584+00	2	1	{}	f	task	f	b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341	t	0	\N	\N	\N	0	live	\N	b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341	\N	f	none	[{"url":"http://127.0.0.1:36835/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	live	agent	0	0	\N	\N	\N	\N	\N	f	\N
7ef7d1e346388c26	default	http://127.0.0.1:36835/dead	4a05f25bf0d96d5db2b6e1ae07b45617	admin	2027-01-02 18:35:30.384197+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	down	The endpoint http://127.0.0.1:36835/dead/rpc answered 500, a server error.	c19bc13d2edaaf3e56cabde767cf8b56e18480670056253ec2902b8d0d7bd2d9	http://127.0.0.1:36835/dead/.well-known/agent-card.json	f	none	[]	f	[{"severity":"error","code":"endpoint_down","path":"supportedInterfaces","message":"The endpoint http://127.0.0.1:36835/dead/rpc answered 500, a server error."}]	down	agent	0	0	\N	\N	\N	\N	\N	f	\N
01867acba291335f	default	http://127.0.0.1:36835/nothing	b6a92a558fbd298a9d1df4cde74a6968	admin	2027-01-02 18:35:30.451145+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	invalid	No card was found: http://127.0.0.1:36835/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there.	\N	\N	f	none	[]	f	[{"severity":"error","code":"card_missing","path":"","message":"No card was found: http://127.0.0.1:36835/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there."}]	invalid	agent	0	0	\N	\N	\N	\N	\N	f	\N
89ee3206c55f30e8	default	http://127.0.0.1:36835/listed	95a3367c52c4f30781b74da68205e486	admin	2027-01-02 18:35:30.645932+00	2	1	{}	f	task	f	\N	f	0	\N	\N	f12314c55f803e63	1	live	\N	3a420781cf27e89de1a2fbf3ccc30bfb4d053c3a938ab11c1657feac2d2f01c8	http://127.0.0.1:36835/listed/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	live	agent	0	0	\N	\N	\N	\N	\N	f	\N
b49cefd21ed1f682	default	http://127.0.0.1:36835/lapsed	1a197a8b6bbe3733afbbc8ee5301db93	admin	2027-01-02 18:35:29.487404+00	2	1	{}	f	task	f	\N	f	0	lapsed	1798914936.7214642	\N	0	live	\N	cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471	http://127.0.0.1:36835/lapsed/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	down	agent	0	0	\N	\N	\N	\N	\N	f	\N
1c7a3badf538a322	vetted	http://127.0.0.1:36835/vetted	bd88acdd86899d1cbe9134d713a74a8e	admin	2027-01-02 18:35:31.507256+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	live	\N	96492533d1ce30f85541785d5aba712aeeaf98d5e3338e6f8007287bae8aafaa	http://127.0.0.1:36835/vetted/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/vetted/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	live	agent	0	0	\N	\N	\N	\N	\N	f	\N
d5ee33095762276c	vetted	http://127.0.0.1:36835/barred	0798a90d1b0b17cd2effac2c32a4bdee	admin	2027-01-02 18:35:31.556864+00	2	1	{}	f	task	f	\N	t	0	\N	\N	\N	0	live	\N	3b63ea44ba299e8de58640ebb6408f0b4821a2cef70cf9716911d3ef6f99423a	http://127.0.0.1:36835/barred/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/barred/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	live	agent	0	0	\N	\N	\N	\N	\N	f	\N
50e9ab9e2acd0d0d	team	http://127.0.0.1:36835/kept	41e79c9f58c69acbfd27414e838a23bf	翻译	2027-01-02 18:35:31.668478+00	1	1	{}	t	task	f	\N	t	0	\N	\N	\N	0	live	\N	236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093	http://127.0.0.1:36835/kept/.well-known/agent-card.json	f	none	[{"url":"http://127.0.0.1:36835/kept/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	f	[]	draining	agent	600	20	admin	file:team/agents	\N	\N	\N	f	\N
\.

COPY public.alembic_version (version_num) FROM stdin;
0010
\.

COPY public.alerts (id, alert) FROM stdin;
184d87edf52bc8c18e1e0ee15cc00fff	{"subject":["skill","translate","team",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"names":["translate"],"owner":"翻译"}
51656e9bb15da9172d93039e20eda3cf	{"subject":["skill","left","default",""],"announced":"down","seen":"down","since":1798914937.4169827,"names":["left"],"owner":"admin"}
7df12fe2d7bd9906f57cb58bf2178a9f	{"subject":["agent","f067b4871c940677","",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"owner":"翻译"}
5e7fceeaca8797164f83b286918586d2	{"subject":["skill","guarded","default",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"names":["guarded"],"owner":"admin"}
d84b50510b86cf29b2a19ab8cad50d56	{"subject":["card","f067b4871c940677","",""],"announced":"8ef960a6178b25115e493eaedb311a6b00ce03a8c972fa8dbfb74dad727c50a7","seen":"8ef960a6178b25115e493eaedb311a6b00ce03a8c972fa8dbfb74dad727c50a7","since":1798914937.4169827,"owner":"翻译"}
ca18f7852fec96789d85425575a1ddac	{"subject":["skill","dead","default",""],"announced":"down","seen":"down","since":1798914937.4169827,"names":["dead"],"owner":"admin"}
09e53c44aa6bd808d5dbb2f9bf04a82a	{"subject":["skill","drained","default",""],"announced":"down","seen":"down","since":1798914937.4169827,"names":["drained"],"owner":"admin"}
0db04c60af7ece448525b7655d8dbd96	{"subject":["skill","lapsed","default",""],"announced":"down","seen":"down","since":1798914937.4169827,"names":["lapsed"],"owner":"admin"}
3ae609d8654ec9f5d623dc883450f471	{"subject":["skill","held","default",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"names":["held"],"owner":"admin"}
856cb75ed29751ea7a7b12254cd48d39	{"subject":["skill","listed","default",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"names":["listed"],"owner":"admin"}
9b263c4e2107f8ea6d440656ad87b40e	{"subject":["agent","01867acba291335f","",""],"announced":"down","seen":"down","since":1798914937.4169827,"owner":"admin"}
1a2ee3d414eccb5b48da632397bf9885	{"subject":["agent","be52fae8b8b1ff7b","",""],"announced":"ok","seen":"idle","since":1798914937.4169827,"owner":"admin"}
485aa9013c000a3e79a132784adec7da	{"subject":["agent","89ee3206c55f30e8","",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"owner":"admin"}
b3c6e5f3e8f53589fc02604a7b63494e	{"subject":["agent","b49cefd21ed1f682","",""],"announced":"down","seen":"down","since":1798914937.4169827,"owner":"admin"}
94c602d134a7384099f4386b53699f30	{"subject":["agent","b3fd2f0e0e30c273","",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"owner":"admin"}
04940fc37433672e83ea76b6907e3733	{"subject":["agent","7ef7d1e346388c26","",""],"announced":"down","seen":"down","since":1798914937.4169827,"owner":"admin"}
95f46f2df6c9481ae00b9776f0f702d7	{"subject":["agent","a6137b634cd7fad9","",""],"announced":"ok","seen":"ok","since":1798914937.4169827,"owner":"admin"}
aadaae8c02c2dc5527f820226d0ba277	{"subject":["agent","78ce96d073035244","",""],"announced":"ok","seen":"idle","since":1798914937.4169827,"owner":"admin"}
8d4e0cb732107d36e5254e7d9a18ce53	{"subject":["card","78ce96d073035244","",""],"announced":"cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980","seen":"cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980","since":1798914937.4169827,"owner":"admin"}
787f419bce5d4b0a95cec5b17a3d8884	{"subject":["card","b49cefd21ed1f682","",""],"announced":"cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471","seen":"cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471","since":1798914937.4169827,"owner":"admin"}
3efade09ae7d6e0b4e9de0b053aed737	{"subject":["card","b3fd2f0e0e30c273","",""],"announced":"b816cb0bfd2659d21278a1d1d2dc5866d1c9ab9eaa2f510ad5f73715f5b90eb0","seen":"b816cb0bfd2659d21278a1d1d2dc5866d1c9ab9eaa2f510ad5f73715f5b90eb0","since":1798914937.4169827,"owner":"admin"}
4791d357b1750a98752e080236745155	{"subject":["card","89ee3206c55f30e8","",""],"announced":"3a420781cf27e89de1a2fbf3ccc30bfb4d053c3a938ab11c1657feac2d2f01c8","seen":"3a420781cf27e89de1a2fbf3ccc30bfb4d053c3a938ab11c1657feac2d2f01c8","since":1798914937.4169827,"owner":"admin"}
7e666ebcbf33f93b76d0871ab9c3030c	{"subject":["card","be52fae8b8b1ff7b","",""],"announced":"98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96","seen":"98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96","since":1798914937.4169827,"owner":"admin"}
19b52a0f6ea1338242d922dbd282ae8f	{"subject":["card","7ef7d1e346388c26","",""],"announced":"c19bc13d2edaaf3e56cabde767cf8b56e18480670056253ec2902b8d0d7bd2d9","seen":"c19bc13d2edaaf3e56cabde767cf8b56e18480670056253ec2902b8d0d7bd2d9","since":1798914937.4169827,"owner":"admin"}
83f2a9f502c738ac9d9ae5ece9d501ee	{"subject":["card","a6137b634cd7fad9","",""],"announced":"b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341","seen":"b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341","since":1798914937.4169827,"owner":"admin"}
daa6f7443906606df0cd6850260de1dd	{"subject":["skill","vetted","vetted",""],"announced":"ok","seen":"ok","since":1798914937.62961,"names":["vetted"],"owner":"admin"}
c04e5f43b111e901e0e314fea1088455	{"subject":["agent","d5ee33095762276c","",""],"announced":"ok","seen":"idle","since":1798914937.62961,"owner":"admin"}
457ed9c354c5dde1f9294233b24e3a8f	{"subject":["agent","1c7a3badf538a322","",""],"announced":"ok","seen":"ok","since":1798914937.62961,"owner":"admin"}
d23a8e854f5c8f8d68ca1bff17e22730	{"subject":["card","1c7a3badf538a322","",""],"announced":"96492533d1ce30f85541785d5aba712aeeaf98d5e3338e6f8007287bae8aafaa","seen":"96492533d1ce30f85541785d5aba712aeeaf98d5e3338e6f8007287bae8aafaa","since":1798914937.62961,"owner":"admin"}
0cdf586fd4648ed99f19784eb4de962d	{"subject":["card","d5ee33095762276c","",""],"announced":"3b63ea44ba299e8de58640ebb6408f0b4821a2cef70cf9716911d3ef6f99423a","seen":"3b63ea44ba299e8de58640ebb6408f0b4821a2cef70cf9716911d3ef6f99423a","since":1798914937.62961,"names":["barred"],"owner":"admin"}
231c4015181b90f04456391795c501af	{"subject":["approval","barred","vetted","admin"],"announced":"ok","seen":"gone","since":1798914937.8455281,"names":["barred"],"forget_at":1799001337.8455281,"setbacks":[1798914937.62961],"owner":"admin"}
b5faf9aee4ad51d5802a0e02a80bca4f	{"subject":["agent","50e9ab9e2acd0d0d","",""],"announced":"ok","seen":"idle","since":1798914937.8455281,"owner":"翻译"}
a9456a57c892a80c51328d7648ee5df7	{"subject":["card","50e9ab9e2acd0d0d","",""],"announced":"236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093","seen":"236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093","since":1798914937.8455281,"owner":"翻译"}
05de8aefa098d4ca1af9c803ea2b705b	{"subject":["agent","b7f6e7401983c38a","",""],"announced":"ok","seen":"idle","since":1798914937.8455281,"owner":"admin"}
dddf5c0b00134cea78db33020a5c5bc2	{"subject":["card","b7f6e7401983c38a","",""],"announced":"210e70e55896b87b8e090d5060becf52b905ac84934db0dd3319bf8467e2197a","seen":"210e70e55896b87b8e090d5060becf52b905ac84934db0dd3319bf8467e2197a","since":1798914937.8455281,"owner":"admin"}
\.

COPY public.approval_requirements (id) FROM stdin;
vetted
\.

COPY public.approvals (id, namespace, owner, skill, state, decided_by, decided_at) FROM stdin;
0ca7ef35bb9b83cc735394d0	vetted	admin	vetted	approved	admin (admin-901d)	2027-01-02 18:35:31.542461+00
e105d0f95944b9c383495fd1	vetted	admin	barred	blocked	admin (admin-901d)	2027-01-02 18:35:31.618147+00
\.

COPY public.cards (digest, card, problems, interfaces, published, parser_version) FROM stdin;
dfdefc1fa9aef95a9b8fbdcea6f19da237ff40dbbb3f978a4e66264a0798b671	{"name":"Stub","description":"A \\"line\\"\\nbreak  and 🙂","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"translate","name":"translate","description":"Handles translate.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/changing/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a202241205c226c696e655c225c6e627265616b5c753230323820616e64205c75643833645c7564653432222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6368616e67696e672f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20227472616e736c617465222c20226465736372697074696f6e223a202248616e646c6573207472616e736c6174652e222c202274616773223a205b2273747562225d2c20226964223a20227472616e736c617465227d5d7d	1
8ef960a6178b25115e493eaedb311a6b00ce03a8c972fa8dbfb74dad727c50a7	{"name":"Stub","description":"A \\"line\\"\\nbreak  and 🙂","version":"2.0.0","interfaces":[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"translate","name":"translate","description":"Handles translate.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/changing/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a202241205c226c696e655c225c6e627265616b5c753230323820616e64205c75643833645c7564653432222c202276657273696f6e223a2022322e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6368616e67696e672f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20227472616e736c617465222c20226465736372697074696f6e223a202248616e646c6573207472616e736c6174652e222c202274616773223a205b2273747562225d2c20226964223a20227472616e736c617465227d5d7d	1
cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"lapsed","name":"lapsed","description":"Handles lapsed.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/lapsed/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6c61707365642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226c6170736564222c20226465736372697074696f6e223a202248616e646c6573206c61707365642e222c202274616773223a205b2273747562225d2c20226964223a20226c6170736564227d5d7d	1
b816cb0bfd2659d21278a1d1d2dc5866d1c9ab9eaa2f510ad5f73715f5b90eb0	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"held","name":"held","description":"Handles held.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/held/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f68656c642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a202268656c64222c20226465736372697074696f6e223a202248616e646c65732068656c642e222c202274616773223a205b2273747562225d2c20226964223a202268656c64227d5d7d	1
cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"left","name":"left","description":"Handles left.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/left/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6c6566742f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226c656674222c20226465736372697074696f6e223a202248616e646c6573206c6566742e222c202274616773223a205b2273747562225d2c20226964223a20226c656674227d5d7d	1
98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"drained","name":"drained","description":"Handles drained.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/drained/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f647261696e65642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a2022647261696e6564222c20226465736372697074696f6e223a202248616e646c657320647261696e65642e222c202274616773223a205b2273747562225d2c20226964223a2022647261696e6564227d5d7d	1
b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341	{"name":"Stub","description":"The agent Stub.","interfaces":[{"url":"http://127.0.0.1:36835/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"guarded","name":"guarded","description":"Handles guarded.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"missing_version","path":"version","message":"The card has no version, so no `version` filter will match it. Add a `version` such as 1.0.0."},{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/guarded/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a2253747562222c226465736372697074696f6e223a22546865206167656e7420537475622e222c2276657273696f6e223a22222c22737570706f72746564496e7465726661636573223a5b7b2275726c223a22687474703a2f2f3132372e302e302e313a33363833352f677561726465642f727063222c2270726f746f636f6c42696e64696e67223a224a534f4e525043222c2270726f746f636f6c56657273696f6e223a22312e30227d5d2c226361706162696c6974696573223a7b7d2c2264656661756c74496e7075744d6f646573223a5b22746578742f706c61696e225d2c2264656661756c744f75747075744d6f646573223a5b22746578742f706c61696e225d2c22736b696c6c73223a5b7b226e616d65223a2267756172646564222c226465736372697074696f6e223a2248616e646c657320677561726465642e222c2274616773223a5b2273747562225d2c226964223a2267756172646564227d5d7d	1
c19bc13d2edaaf3e56cabde767cf8b56e18480670056253ec2902b8d0d7bd2d9	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/dead/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"dead","name":"dead","description":"Handles dead.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/dead/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/dead/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f646561642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a202264656164222c20226465736372697074696f6e223a202248616e646c657320646561642e222c202274616773223a205b2273747562225d2c20226964223a202264656164227d5d7d	1
3a420781cf27e89de1a2fbf3ccc30bfb4d053c3a938ab11c1657feac2d2f01c8	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"listed","name":"listed","description":"Handles listed.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/listed/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6c69737465642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226c6973746564222c20226465736372697074696f6e223a202248616e646c6573206c69737465642e222c202274616773223a205b2273747562225d2c20226964223a20226c6973746564227d5d7d	1
96492533d1ce30f85541785d5aba712aeeaf98d5e3338e6f8007287bae8aafaa	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/vetted/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"vetted","name":"vetted","description":"Handles vetted.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/vetted/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/vetted/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f7665747465642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a2022766574746564222c20226465736372697074696f6e223a202248616e646c6573207665747465642e222c202274616773223a205b2273747562225d2c20226964223a2022766574746564227d5d7d	1
3b63ea44ba299e8de58640ebb6408f0b4821a2cef70cf9716911d3ef6f99423a	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/barred/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"barred","name":"barred","description":"Handles barred.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/barred/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/barred/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6261727265642f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a2022626172726564222c20226465736372697074696f6e223a202248616e646c6573206261727265642e222c202274616773223a205b2273747562225d2c20226964223a2022626172726564227d5d7d	1
210e70e55896b87b8e090d5060becf52b905ac84934db0dd3319bf8467e2197a	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/warming/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"warming","name":"warming","description":"Handles warming.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/warming/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/warming/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f7761726d696e672f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20227761726d696e67222c20226465736372697074696f6e223a202248616e646c6573207761726d696e672e222c202274616773223a205b2273747562225d2c20226964223a20227761726d696e67227d5d7d	1
236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093	{"name":"Stub","description":"The agent Stub.","version":"1.0.0","interfaces":[{"url":"http://127.0.0.1:36835/kept/rpc","binding":"JSONRPC","protocol_version":"1.0"}],"skills":[{"id":"kept","name":"kept","description":"Handles kept.","tags":["stub"],"input_modes":["text/plain"],"output_modes":["text/plain"],"examples":[]}],"input_modes":["text/plain"],"output_modes":["text/plain"]}	[{"severity":"warning","code":"local_url","path":"supportedInterfaces[0].url","message":"'http://127.0.0.1:36835/kept/rpc' works only on the agent's own machine. Name the host at which others reach the agent."}]	[{"url":"http://127.0.0.1:36835/kept/rpc","binding":"JSONRPC","protocol_version":"1.0"}]	\\x7b226e616d65223a202253747562222c20226465736372697074696f6e223a2022546865206167656e7420537475622e222c202276657273696f6e223a2022312e302e30222c2022737570706f72746564496e7465726661636573223a205b7b2275726c223a2022687474703a2f2f3132372e302e302e313a33363833352f6b6570742f727063222c202270726f746f636f6c42696e64696e67223a20224a534f4e525043222c202270726f746f636f6c56657273696f6e223a2022312e30227d5d2c20226361706162696c6974696573223a207b7d2c202264656661756c74496e7075744d6f646573223a205b22746578742f706c61696e225d2c202264656661756c744f75747075744d6f646573223a205b22746578742f706c61696e225d2c2022736b696c6c73223a205b7b226e616d65223a20226b657074222c20226465736372697074696f6e223a202248616e646c6573206b6570742e222c202274616773223a205b2273747562225d2c20226964223a20226b657074227d5d7d	1
\.

COPY public.changes (revision, nonce, previous_nonce, at, actor, action, kind, subject, before, after) FROM stdin;
1	e166a4cd	6195db03	2027-01-02 18:35:29.171047+00	admin (admin-901d)	create token	token	7adf1e76e41f	\N	{"id":"7adf1e76e41f","digest":"1b62c81dafceb867df3082bd27dae16ccd2d60c054fc69a5c24575b91d6e43dc","name":"翻译","role":"publisher","owner":"翻译","namespaces":["team"],"read_namespaces":["*"],"created_at":"2027-01-02T18:35:29.168470Z","expires_at":"2999-01-01T00:00:00Z"}
2	72a11bde	e166a4cd	2027-01-02 18:35:29.189979+00	registry	create token	token	33ea963a97de	\N	{"id":"33ea963a97de","digest":"33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T18:35:29.180106Z","kind":"generated"}
3	e30d7651	72a11bde	2027-01-02 18:35:29.191859+00	token reset	revoke token	token	33ea963a97de	{"id":"33ea963a97de","digest":"33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T18:35:29.180106Z","kind":"generated"}	{"id":"33ea963a97de","digest":"33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T18:35:29.180106Z","kind":"generated","revoked":true}
4	47b0708e	e30d7651	2027-01-02 18:35:29.196457+00	registry	create token	token	947fa8708652	\N	{"id":"947fa8708652","digest":"947fa87086529f4716e0e6f23a4bd1faceab76e254a3e54957436fcab6753d62","name":"admin","role":"admin","owner":"admin","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T18:35:29.196091Z","kind":"generated"}
5	3c2d904e	47b0708e	2027-01-02 18:35:29.197832+00	admin (947fa8708652)	create link	token	6c68e80d1a38	\N	{"id":"6c68e80d1a38","digest":"6c68e80d1a38715b177936284d8dc50eebcbb35e2271c1d067ed6020052e241f","name":"admin","role":"admin","owner":"admin","namespaces":["default","*"],"read_namespaces":["default","*"],"created_at":"2027-01-02T18:35:29.197431Z","expires_at":"2027-01-02T18:50:29.197431Z","kind":"link","parent_id":"947fa8708652"}
6	cbff1bde	3c2d904e	2027-01-02 18:35:29.201758+00	admin (947fa8708652)	create session	token	bfe2e16bc2d4	\N	{"id":"bfe2e16bc2d4","digest":"bfe2e16bc2d4a0abe3983fedba6f84797d0ce12f55a9cf2c383506607f2a7bf4","name":"admin","role":"admin","owner":"admin","namespaces":["default","*"],"read_namespaces":["default","*"],"created_at":"2027-01-02T18:35:29.198803Z","expires_at":"2027-01-03T06:35:29.198803Z","kind":"session","parent_id":"947fa8708652"}
7	798b5ad1	cbff1bde	2027-01-02 18:35:29.221547+00	翻译 (7adf1e76e41f)	register	agent	f067b4871c940677	\N	{"id":"f067b4871c940677","namespace":"team","url":"http://127.0.0.1:36835/changing","url_key":"a9a3f14899beae5a0c58918867c40332","owner":"翻译","registered_at":"2027-01-02T18:35:29.218429Z","weight":3,"labels":{"zone":"队"},"pin_origin":true,"permanent":true}
8	1a2e472d	798b5ad1	2027-01-02 18:35:29.283444+00	crawler	check	agent	f067b4871c940677	{"id":"f067b4871c940677","namespace":"team","url":"http://127.0.0.1:36835/changing","url_key":"a9a3f14899beae5a0c58918867c40332","owner":"翻译","registered_at":"2027-01-02T18:35:29.218429Z","kind":"agent","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"f067b4871c940677","namespace":"team","url":"http://127.0.0.1:36835/changing","url_key":"a9a3f14899beae5a0c58918867c40332","owner":"翻译","registered_at":"2027-01-02T18:35:29.218429Z","kind":"agent","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"live","card_digest":"dfdefc1fa9aef95a9b8fbdcea6f19da237ff40dbbb3f978a4e66264a0798b671","card_url":"http://127.0.0.1:36835/changing/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
9	16f657d8	1a2e472d	2027-01-02 18:35:29.383022+00	crawler	check	agent	f067b4871c940677	{"id":"f067b4871c940677","namespace":"team","url":"http://127.0.0.1:36835/changing","url_key":"a9a3f14899beae5a0c58918867c40332","owner":"翻译","registered_at":"2027-01-02T18:35:29.218429Z","kind":"agent","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"live","card_digest":"dfdefc1fa9aef95a9b8fbdcea6f19da237ff40dbbb3f978a4e66264a0798b671","card_url":"http://127.0.0.1:36835/changing/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"f067b4871c940677","namespace":"team","url":"http://127.0.0.1:36835/changing","url_key":"a9a3f14899beae5a0c58918867c40332","owner":"翻译","registered_at":"2027-01-02T18:35:29.218429Z","kind":"agent","reach":1,"weight":3,"labels":{"zone":"队"},"probe":"task","pin_origin":true,"permanent":true,"verdict":{"outcome":"live","card_digest":"8ef960a6178b25115e493eaedb311a6b00ce03a8c972fa8dbfb74dad727c50a7","card_url":"http://127.0.0.1:36835/changing/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/changing/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
10	84cb0d37	16f657d8	2027-01-02 18:35:29.490891+00	admin (admin-901d)	register	agent	b49cefd21ed1f682	\N	{"id":"b49cefd21ed1f682","namespace":"default","url":"http://127.0.0.1:36835/lapsed","url_key":"1a197a8b6bbe3733afbbc8ee5301db93","owner":"admin","registered_at":"2027-01-02T18:35:29.487404Z","reach":2,"leases":1}
11	b600b9fb	84cb0d37	2027-01-02 18:35:29.550358+00	crawler	check	agent	b49cefd21ed1f682	{"id":"b49cefd21ed1f682","namespace":"default","url":"http://127.0.0.1:36835/lapsed","url_key":"1a197a8b6bbe3733afbbc8ee5301db93","owner":"admin","registered_at":"2027-01-02T18:35:29.487404Z","kind":"agent","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"b49cefd21ed1f682","namespace":"default","url":"http://127.0.0.1:36835/lapsed","url_key":"1a197a8b6bbe3733afbbc8ee5301db93","owner":"admin","registered_at":"2027-01-02T18:35:29.487404Z","kind":"agent","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471","card_url":"http://127.0.0.1:36835/lapsed/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
12	8e7f309e	b600b9fb	2027-01-02 18:35:29.61104+00	admin (admin-901d)	register	agent	b3fd2f0e0e30c273	\N	{"id":"b3fd2f0e0e30c273","namespace":"default","url":"http://127.0.0.1:36835/held","url_key":"b252e286c9ec9f32cd98face8b2dc2cd","owner":"admin","registered_at":"2027-01-02T18:35:29.602496Z","reach":2,"probe":"reachable","leases":1}
13	05f59358	8e7f309e	2027-01-02 18:35:29.634791+00	crawler	check	agent	b3fd2f0e0e30c273	{"id":"b3fd2f0e0e30c273","namespace":"default","url":"http://127.0.0.1:36835/held","url_key":"b252e286c9ec9f32cd98face8b2dc2cd","owner":"admin","registered_at":"2027-01-02T18:35:29.602496Z","kind":"agent","reach":2,"probe":"reachable","leases":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"b3fd2f0e0e30c273","namespace":"default","url":"http://127.0.0.1:36835/held","url_key":"b252e286c9ec9f32cd98face8b2dc2cd","owner":"admin","registered_at":"2027-01-02T18:35:29.602496Z","kind":"agent","reach":2,"probe":"reachable","leases":1,"verdict":{"outcome":"live","card_digest":"b816cb0bfd2659d21278a1d1d2dc5866d1c9ab9eaa2f510ad5f73715f5b90eb0","card_url":"http://127.0.0.1:36835/held/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/held/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
14	83aeb128	05f59358	2027-01-02 18:35:29.69885+00	admin (admin-901d)	register	agent	78ce96d073035244	\N	{"id":"78ce96d073035244","namespace":"default","url":"http://127.0.0.1:36835/left","url_key":"d97a792aaf455eb29b658024bd1f5ab2","owner":"admin","registered_at":"2027-01-02T18:35:29.687471Z","reach":2,"leases":1}
20	4e887156	74095b3e	2027-01-02 18:35:30.329466+00	admin (admin-901d)	register	agent	a6137b634cd7fad9	\N	{"id":"a6137b634cd7fad9","namespace":"default","url":"http://127.0.0.1:36835/guarded","url_key":"a2de5d5d8f5fc8d28e0e94fc3a014bda","owner":"admin","registered_at":"2027-01-02T18:35:30.328584Z","reach":2,"sent_card_digest":"b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341","permanent":true}
26	aa9801f6	101b574f	2027-01-02 18:35:30.515435+00	admin (admin-901d)	register	agent	bee30986d968d0f0	\N	{"id":"bee30986d968d0f0","namespace":"default","url":"http://127.0.0.1:36835/removed","url_key":"7b3a38a97a7d07ac5dc10e633f06ffb2","owner":"admin","registered_at":"2027-01-02T18:35:30.514746Z","reach":2,"permanent":true}
29	255e1b23	bd52ac71	2027-01-02 18:35:30.610595+00	admin (admin-901d)	register	agent	f12314c55f803e63	\N	{"id":"f12314c55f803e63","namespace":"default","url":"http://127.0.0.1:36835/catalog.json","url_key":"908dd758297235f790e0f0ca16b23659","owner":"admin","registered_at":"2027-01-02T18:35:30.604949Z","reach":2,"permanent":true}
32	48837ba9	14dd1094	2027-01-02 18:35:30.669964+00	crawler	check	agent	89ee3206c55f30e8	{"id":"89ee3206c55f30e8","namespace":"default","url":"http://127.0.0.1:36835/listed","url_key":"95a3367c52c4f30781b74da68205e486","owner":"admin","registered_at":"2027-01-02T18:35:30.645932Z","kind":"agent","reach":2,"probe":"task","source_id":"f12314c55f803e63","hops":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"89ee3206c55f30e8","namespace":"default","url":"http://127.0.0.1:36835/listed","url_key":"95a3367c52c4f30781b74da68205e486","owner":"admin","registered_at":"2027-01-02T18:35:30.645932Z","kind":"agent","reach":2,"probe":"task","source_id":"f12314c55f803e63","hops":1,"verdict":{"outcome":"live","card_digest":"3a420781cf27e89de1a2fbf3ccc30bfb4d053c3a938ab11c1657feac2d2f01c8","card_url":"http://127.0.0.1:36835/listed/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/listed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
34	514490cb	d62aaa59	2027-01-02 18:35:31.334525+00	admin (admin-901d)	create token	token	23dca0f1e6c6	\N	{"id":"23dca0f1e6c6","digest":"39def4a0269d35ace2a3f18da867b101bf2b47410f6510381451f2f833927550","name":"app","role":"reader","owner":"app","namespaces":["default"],"read_namespaces":[],"created_at":"2027-01-02T18:35:31.332892Z","call_namespaces":["team"]}
36	55412754	495e94a2	2027-01-02 18:35:31.486572+00	--require-approval	require approval	approval requirement	vetted	\N	{"id":"vetted"}
39	c3d8574c	2fdbe474	2027-01-02 18:35:31.549779+00	admin (admin-901d)	approve	approval	0ca7ef35bb9b83cc735394d0	\N	{"id":"0ca7ef35bb9b83cc735394d0","namespace":"vetted","owner":"admin","skill":"vetted","state":"approved","decided_by":"admin (admin-901d)","decided_at":"2027-01-02T18:35:31.542461Z"}
41	8ad142ed	394a34f3	2027-01-02 18:35:31.586313+00	crawler	check	agent	d5ee33095762276c	{"id":"d5ee33095762276c","namespace":"vetted","url":"http://127.0.0.1:36835/barred","url_key":"0798a90d1b0b17cd2effac2c32a4bdee","owner":"admin","registered_at":"2027-01-02T18:35:31.556864Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"d5ee33095762276c","namespace":"vetted","url":"http://127.0.0.1:36835/barred","url_key":"0798a90d1b0b17cd2effac2c32a4bdee","owner":"admin","registered_at":"2027-01-02T18:35:31.556864Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"3b63ea44ba299e8de58640ebb6408f0b4821a2cef70cf9716911d3ef6f99423a","card_url":"http://127.0.0.1:36835/barred/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/barred/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
43	5acbfc47	06cc4b8e	2027-01-02 18:35:31.641737+00	admin (admin-901d)	register	agent	b7f6e7401983c38a	\N	{"id":"b7f6e7401983c38a","namespace":"default","url":"http://127.0.0.1:36835/warming","url_key":"2c95ae973bb0b213908f451dd7c99b09","owner":"admin","registered_at":"2027-01-02T18:35:31.636326Z","reach":2,"leases":1,"not_ready":"Loading"}
15	98a5a3cb	83aeb128	2027-01-02 18:35:29.740893+00	crawler	check	agent	78ce96d073035244	{"id":"78ce96d073035244","namespace":"default","url":"http://127.0.0.1:36835/left","url_key":"d97a792aaf455eb29b658024bd1f5ab2","owner":"admin","registered_at":"2027-01-02T18:35:29.687471Z","kind":"agent","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"78ce96d073035244","namespace":"default","url":"http://127.0.0.1:36835/left","url_key":"d97a792aaf455eb29b658024bd1f5ab2","owner":"admin","registered_at":"2027-01-02T18:35:29.687471Z","kind":"agent","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980","card_url":"http://127.0.0.1:36835/left/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
16	4559d3d7	98a5a3cb	2027-01-02 18:35:29.817796+00	admin (admin-901d)	release	agent	78ce96d073035244	{"id":"78ce96d073035244","namespace":"default","url":"http://127.0.0.1:36835/left","url_key":"d97a792aaf455eb29b658024bd1f5ab2","owner":"admin","registered_at":"2027-01-02T18:35:29.687471Z","kind":"agent","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980","card_url":"http://127.0.0.1:36835/left/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"78ce96d073035244","namespace":"default","url":"http://127.0.0.1:36835/left","url_key":"d97a792aaf455eb29b658024bd1f5ab2","owner":"admin","registered_at":"2027-01-02T18:35:29.687471Z","kind":"agent","reach":2,"probe":"task","lease_end":"released","lease_ended_at":1798914929.825427,"verdict":{"outcome":"live","card_digest":"cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980","card_url":"http://127.0.0.1:36835/left/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/left/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
17	623c8af6	4559d3d7	2027-01-02 18:35:29.861682+00	admin (admin-901d)	register	agent	be52fae8b8b1ff7b	\N	{"id":"be52fae8b8b1ff7b","namespace":"default","url":"http://127.0.0.1:36835/drained","url_key":"64f71b9aac74bf47c1d449dd26e4d31b","owner":"admin","registered_at":"2027-01-02T18:35:29.850123Z","reach":2,"permanent":true}
18	dbac09bc	623c8af6	2027-01-02 18:35:30.27387+00	crawler	check	agent	be52fae8b8b1ff7b	{"id":"be52fae8b8b1ff7b","namespace":"default","url":"http://127.0.0.1:36835/drained","url_key":"64f71b9aac74bf47c1d449dd26e4d31b","owner":"admin","registered_at":"2027-01-02T18:35:29.850123Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"be52fae8b8b1ff7b","namespace":"default","url":"http://127.0.0.1:36835/drained","url_key":"64f71b9aac74bf47c1d449dd26e4d31b","owner":"admin","registered_at":"2027-01-02T18:35:29.850123Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96","card_url":"http://127.0.0.1:36835/drained/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
19	74095b3e	dbac09bc	2027-01-02 18:35:30.311056+00	admin (admin-901d)	update	agent	be52fae8b8b1ff7b	{"id":"be52fae8b8b1ff7b","namespace":"default","url":"http://127.0.0.1:36835/drained","url_key":"64f71b9aac74bf47c1d449dd26e4d31b","owner":"admin","registered_at":"2027-01-02T18:35:29.850123Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96","card_url":"http://127.0.0.1:36835/drained/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"be52fae8b8b1ff7b","namespace":"default","url":"http://127.0.0.1:36835/drained","url_key":"64f71b9aac74bf47c1d449dd26e4d31b","owner":"admin","registered_at":"2027-01-02T18:35:29.850123Z","kind":"agent","reach":2,"draining":true,"drained_by":"admin","probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96","card_url":"http://127.0.0.1:36835/drained/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/drained/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
21	20768fb9	4e887156	2027-01-02 18:35:30.341778+00	crawler	check	agent	a6137b634cd7fad9	{"id":"a6137b634cd7fad9","namespace":"default","url":"http://127.0.0.1:36835/guarded","url_key":"a2de5d5d8f5fc8d28e0e94fc3a014bda","owner":"admin","registered_at":"2027-01-02T18:35:30.328584Z","kind":"agent","reach":2,"probe":"task","sent_card_digest":"b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"a6137b634cd7fad9","namespace":"default","url":"http://127.0.0.1:36835/guarded","url_key":"a2de5d5d8f5fc8d28e0e94fc3a014bda","owner":"admin","registered_at":"2027-01-02T18:35:30.328584Z","kind":"agent","reach":2,"probe":"task","sent_card_digest":"b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341","permanent":true,"verdict":{"outcome":"live","card_digest":"b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341","endpoints":[{"url":"http://127.0.0.1:36835/guarded/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
22	129d3062	20768fb9	2027-01-02 18:35:30.393665+00	admin (admin-901d)	register	agent	7ef7d1e346388c26	\N	{"id":"7ef7d1e346388c26","namespace":"default","url":"http://127.0.0.1:36835/dead","url_key":"4a05f25bf0d96d5db2b6e1ae07b45617","owner":"admin","registered_at":"2027-01-02T18:35:30.384197Z","reach":2,"permanent":true}
23	ab4a29b9	129d3062	2027-01-02 18:35:30.406035+00	crawler	check	agent	7ef7d1e346388c26	{"id":"7ef7d1e346388c26","namespace":"default","url":"http://127.0.0.1:36835/dead","url_key":"4a05f25bf0d96d5db2b6e1ae07b45617","owner":"admin","registered_at":"2027-01-02T18:35:30.384197Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"7ef7d1e346388c26","namespace":"default","url":"http://127.0.0.1:36835/dead","url_key":"4a05f25bf0d96d5db2b6e1ae07b45617","owner":"admin","registered_at":"2027-01-02T18:35:30.384197Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"down","reason":"The endpoint http://127.0.0.1:36835/dead/rpc answered 500, a server error.","card_digest":"c19bc13d2edaaf3e56cabde767cf8b56e18480670056253ec2902b8d0d7bd2d9","card_url":"http://127.0.0.1:36835/dead/.well-known/agent-card.json","problems":[{"severity":"error","code":"endpoint_down","path":"supportedInterfaces","message":"The endpoint http://127.0.0.1:36835/dead/rpc answered 500, a server error."}]}}
24	280ccb84	ab4a29b9	2027-01-02 18:35:30.453908+00	admin (admin-901d)	register	agent	01867acba291335f	\N	{"id":"01867acba291335f","namespace":"default","url":"http://127.0.0.1:36835/nothing","url_key":"b6a92a558fbd298a9d1df4cde74a6968","owner":"admin","registered_at":"2027-01-02T18:35:30.451145Z","reach":2,"permanent":true}
35	495e94a2	514490cb	2027-01-02 18:35:31.354248+00	翻译 (7adf1e76e41f)	create webhook	webhook	ca4c6e9f49ef	\N	{"id":"ca4c6e9f49ef","name":"警报","owner":"翻译","namespaces":["team"],"events":[],"format":"json","console_url":"http://127.0.0.1:45069","created_at":"2027-01-02T18:35:31.349041Z","token_id":"7adf1e76e41f","role":"publisher","expires_at":"2999-01-01T00:00:00Z"}
25	101b574f	280ccb84	2027-01-02 18:35:30.470692+00	crawler	check	agent	01867acba291335f	{"id":"01867acba291335f","namespace":"default","url":"http://127.0.0.1:36835/nothing","url_key":"b6a92a558fbd298a9d1df4cde74a6968","owner":"admin","registered_at":"2027-01-02T18:35:30.451145Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"01867acba291335f","namespace":"default","url":"http://127.0.0.1:36835/nothing","url_key":"b6a92a558fbd298a9d1df4cde74a6968","owner":"admin","registered_at":"2027-01-02T18:35:30.451145Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"invalid","reason":"No card was found: http://127.0.0.1:36835/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there.","problems":[{"severity":"error","code":"card_missing","path":"","message":"No card was found: http://127.0.0.1:36835/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there."}]}}
37	57eecb86	55412754	2027-01-02 18:35:31.509821+00	admin (admin-901d)	register	agent	1c7a3badf538a322	\N	{"id":"1c7a3badf538a322","namespace":"vetted","url":"http://127.0.0.1:36835/vetted","url_key":"bd88acdd86899d1cbe9134d713a74a8e","owner":"admin","registered_at":"2027-01-02T18:35:31.507256Z","reach":2,"permanent":true}
45	e13e5269	de33c128	2027-01-02 18:35:31.670759+00	翻译 (7adf1e76e41f)	register	agent	50e9ab9e2acd0d0d	\N	{"id":"50e9ab9e2acd0d0d","namespace":"team","url":"http://127.0.0.1:36835/kept","url_key":"41e79c9f58c69acbfd27414e838a23bf","owner":"翻译","registered_at":"2027-01-02T18:35:31.668478Z","check_seconds":600,"timeout_seconds":20,"managed_by":"file:team/agents","permanent":true}
47	06367cbb	20bdc1d4	2027-01-02 18:35:31.724708+00	admin (admin-901d)	update	agent	50e9ab9e2acd0d0d	{"id":"50e9ab9e2acd0d0d","namespace":"team","url":"http://127.0.0.1:36835/kept","url_key":"41e79c9f58c69acbfd27414e838a23bf","owner":"翻译","registered_at":"2027-01-02T18:35:31.668478Z","kind":"agent","reach":1,"probe":"task","check_seconds":600,"timeout_seconds":20,"managed_by":"file:team/agents","permanent":true,"verdict":{"outcome":"live","card_digest":"236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093","card_url":"http://127.0.0.1:36835/kept/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/kept/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"50e9ab9e2acd0d0d","namespace":"team","url":"http://127.0.0.1:36835/kept","url_key":"41e79c9f58c69acbfd27414e838a23bf","owner":"翻译","registered_at":"2027-01-02T18:35:31.668478Z","kind":"agent","reach":1,"draining":true,"drained_by":"admin","probe":"task","check_seconds":600,"timeout_seconds":20,"managed_by":"file:team/agents","permanent":true,"verdict":{"outcome":"live","card_digest":"236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093","card_url":"http://127.0.0.1:36835/kept/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/kept/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
27	130ae261	aa9801f6	2027-01-02 18:35:30.542807+00	crawler	check	agent	bee30986d968d0f0	{"id":"bee30986d968d0f0","namespace":"default","url":"http://127.0.0.1:36835/removed","url_key":"7b3a38a97a7d07ac5dc10e633f06ffb2","owner":"admin","registered_at":"2027-01-02T18:35:30.514746Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"bee30986d968d0f0","namespace":"default","url":"http://127.0.0.1:36835/removed","url_key":"7b3a38a97a7d07ac5dc10e633f06ffb2","owner":"admin","registered_at":"2027-01-02T18:35:30.514746Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"71abb3b28dd0cb5851940a2c604fb2894542c1b311564925d05c25c1dc27c214","card_url":"http://127.0.0.1:36835/removed/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/removed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
31	14dd1094	b8629a4b	2027-01-02 18:35:30.649561+00	crawler	check	agent	f12314c55f803e63	{"id":"f12314c55f803e63","namespace":"default","url":"http://127.0.0.1:36835/catalog.json","url_key":"908dd758297235f790e0f0ca16b23659","owner":"admin","registered_at":"2027-01-02T18:35:30.604949Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"f12314c55f803e63","namespace":"default","url":"http://127.0.0.1:36835/catalog.json","url_key":"908dd758297235f790e0f0ca16b23659","owner":"admin","registered_at":"2027-01-02T18:35:30.604949Z","kind":"catalog","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","reason":"It is a catalog of 1 agents, which the registry follows."}}
42	06cc4b8e	8ad142ed	2027-01-02 18:35:31.625782+00	admin (admin-901d)	block	approval	e105d0f95944b9c383495fd1	\N	{"id":"e105d0f95944b9c383495fd1","namespace":"vetted","owner":"admin","skill":"barred","state":"blocked","decided_by":"admin (admin-901d)","decided_at":"2027-01-02T18:35:31.618147Z"}
48	5a7dd095	06367cbb	2027-01-02 18:35:31.733902+00	registry	keep drain	drain	41e79c9f58c69acbfd27414e838a23bf	\N	{"id":"41e79c9f58c69acbfd27414e838a23bf","owner":"翻译","drained_by":"admin"}
28	bd52ac71	130ae261	2027-01-02 18:35:30.589883+00	admin (admin-901d)	remove	agent	bee30986d968d0f0	{"id":"bee30986d968d0f0","namespace":"default","url":"http://127.0.0.1:36835/removed","url_key":"7b3a38a97a7d07ac5dc10e633f06ffb2","owner":"admin","registered_at":"2027-01-02T18:35:30.514746Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"71abb3b28dd0cb5851940a2c604fb2894542c1b311564925d05c25c1dc27c214","card_url":"http://127.0.0.1:36835/removed/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/removed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	\N
30	b8629a4b	255e1b23	2027-01-02 18:35:30.645675+00	catalog f12314c55f803e63	register	agent	89ee3206c55f30e8	\N	{"id":"89ee3206c55f30e8","namespace":"default","url":"http://127.0.0.1:36835/listed","url_key":"95a3367c52c4f30781b74da68205e486","owner":"admin","registered_at":"2027-01-02T18:35:30.645932Z","reach":2,"source_id":"f12314c55f803e63","hops":1}
33	d62aaa59	48837ba9	2027-01-02 18:35:36.706219+00	registry	lapse	agent	b49cefd21ed1f682	{"id":"b49cefd21ed1f682","namespace":"default","url":"http://127.0.0.1:36835/lapsed","url_key":"1a197a8b6bbe3733afbbc8ee5301db93","owner":"admin","registered_at":"2027-01-02T18:35:29.487404Z","kind":"agent","reach":2,"probe":"task","leases":1,"verdict":{"outcome":"live","card_digest":"cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471","card_url":"http://127.0.0.1:36835/lapsed/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}	{"id":"b49cefd21ed1f682","namespace":"default","url":"http://127.0.0.1:36835/lapsed","url_key":"1a197a8b6bbe3733afbbc8ee5301db93","owner":"admin","registered_at":"2027-01-02T18:35:29.487404Z","kind":"agent","reach":2,"probe":"task","lease_end":"lapsed","lease_ended_at":1798914936.7214642,"verdict":{"outcome":"live","card_digest":"cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471","card_url":"http://127.0.0.1:36835/lapsed/.well-known/agent-card.json","signature":"none","endpoints":[{"url":"http://127.0.0.1:36835/lapsed/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
38	2fdbe474	57eecb86	2027-01-02 18:35:31.523429+00	crawler	check	agent	1c7a3badf538a322	{"id":"1c7a3badf538a322","namespace":"vetted","url":"http://127.0.0.1:36835/vetted","url_key":"bd88acdd86899d1cbe9134d713a74a8e","owner":"admin","registered_at":"2027-01-02T18:35:31.507256Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"1c7a3badf538a322","namespace":"vetted","url":"http://127.0.0.1:36835/vetted","url_key":"bd88acdd86899d1cbe9134d713a74a8e","owner":"admin","registered_at":"2027-01-02T18:35:31.507256Z","kind":"agent","reach":2,"probe":"task","permanent":true,"verdict":{"outcome":"live","card_digest":"96492533d1ce30f85541785d5aba712aeeaf98d5e3338e6f8007287bae8aafaa","card_url":"http://127.0.0.1:36835/vetted/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/vetted/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
46	20bdc1d4	e13e5269	2027-01-02 18:35:31.681405+00	crawler	check	agent	50e9ab9e2acd0d0d	{"id":"50e9ab9e2acd0d0d","namespace":"team","url":"http://127.0.0.1:36835/kept","url_key":"41e79c9f58c69acbfd27414e838a23bf","owner":"翻译","registered_at":"2027-01-02T18:35:31.668478Z","kind":"agent","reach":1,"probe":"task","check_seconds":600,"timeout_seconds":20,"managed_by":"file:team/agents","permanent":true,"verdict":{"outcome":"pending","signature":"none"}}	{"id":"50e9ab9e2acd0d0d","namespace":"team","url":"http://127.0.0.1:36835/kept","url_key":"41e79c9f58c69acbfd27414e838a23bf","owner":"翻译","registered_at":"2027-01-02T18:35:31.668478Z","kind":"agent","reach":1,"probe":"task","check_seconds":600,"timeout_seconds":20,"managed_by":"file:team/agents","permanent":true,"verdict":{"outcome":"live","card_digest":"236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093","card_url":"http://127.0.0.1:36835/kept/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/kept/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
40	394a34f3	c3d8574c	2027-01-02 18:35:31.557812+00	admin (admin-901d)	register	agent	d5ee33095762276c	\N	{"id":"d5ee33095762276c","namespace":"vetted","url":"http://127.0.0.1:36835/barred","url_key":"0798a90d1b0b17cd2effac2c32a4bdee","owner":"admin","registered_at":"2027-01-02T18:35:31.556864Z","reach":2,"permanent":true}
44	de33c128	5acbfc47	2027-01-02 18:35:31.653813+00	crawler	check	agent	b7f6e7401983c38a	{"id":"b7f6e7401983c38a","namespace":"default","url":"http://127.0.0.1:36835/warming","url_key":"2c95ae973bb0b213908f451dd7c99b09","owner":"admin","registered_at":"2027-01-02T18:35:31.636326Z","kind":"agent","reach":2,"probe":"task","leases":1,"not_ready":"Loading","verdict":{"outcome":"pending","signature":"none"}}	{"id":"b7f6e7401983c38a","namespace":"default","url":"http://127.0.0.1:36835/warming","url_key":"2c95ae973bb0b213908f451dd7c99b09","owner":"admin","registered_at":"2027-01-02T18:35:31.636326Z","kind":"agent","reach":2,"probe":"task","leases":1,"not_ready":"Loading","verdict":{"outcome":"live","card_digest":"210e70e55896b87b8e090d5060becf52b905ac84934db0dd3319bf8467e2197a","card_url":"http://127.0.0.1:36835/warming/.well-known/agent-card.json","endpoints":[{"url":"http://127.0.0.1:36835/warming/rpc","binding":"JSONRPC","protocol_version":"1.0"}]}}
\.

COPY public.checks (agent_id, host, due_at, claim, requested, completed, checked_at, card_source, etag, wanted_until, owner, lane, cards_skipped) FROM stdin;
f067b4871c940677	127.0.0.1:36835	1798916800.5690858	\N	2	2	1798914929.3817954	http://127.0.0.1:36835/changing/.well-known/agent-card.json	\N	0	翻译	2	0
b3fd2f0e0e30c273	127.0.0.1:36835	1798917274.6386805	\N	1	1	1798914929.6268291	http://127.0.0.1:36835/held/.well-known/agent-card.json	\N	0	admin	2	0
78ce96d073035244	127.0.0.1:36835	1e+18	\N	1	1	1798914929.7339907	http://127.0.0.1:36835/left/.well-known/agent-card.json	\N	0	admin	2	0
be52fae8b8b1ff7b	127.0.0.1:36835	1798918039.250391	\N	1	1	1798914930.2624352	http://127.0.0.1:36835/drained/.well-known/agent-card.json	\N	0	admin	2	0
a6137b634cd7fad9	127.0.0.1:36835	1798918044.98094	\N	1	1	1798914930.3395934	\N	\N	0	admin	2	0
f12314c55f803e63	127.0.0.1:36835	1798918225.4749413	\N	1	1	1798914930.647364	http://127.0.0.1:36835/catalog.json	\N	0	admin	2	0
89ee3206c55f30e8	127.0.0.1:36835	1798917661.4584928	\N	1	1	1798914930.6617916	http://127.0.0.1:36835/listed/.well-known/agent-card.json	\N	0	admin	2	0
b49cefd21ed1f682	127.0.0.1:36835	1e+18	\N	1	1	1798914929.547473	http://127.0.0.1:36835/lapsed/.well-known/agent-card.json	\N	0	admin	2	0
7ef7d1e346388c26	127.0.0.1:36835	1798914949.8549314	\N	1	1	1798914936.7596672	http://127.0.0.1:36835/dead/.well-known/agent-card.json	\N	0	admin	1	0
01867acba291335f	127.0.0.1:36835	1798914949.72936	\N	1	1	1798914936.7663696	\N	\N	0	admin	1	0
1c7a3badf538a322	127.0.0.1:36835	1798917656.4616635	\N	1	1	1798914937.5228186	http://127.0.0.1:36835/vetted/.well-known/agent-card.json	\N	0	admin	2	0
d5ee33095762276c	127.0.0.1:36835	1798918241.3731973	\N	1	1	1798914937.583014	http://127.0.0.1:36835/barred/.well-known/agent-card.json	\N	0	admin	2	0
b7f6e7401983c38a	127.0.0.1:36835	1798918246.558036	\N	1	1	1798914937.6521297	http://127.0.0.1:36835/warming/.well-known/agent-card.json	\N	0	admin	2	0
50e9ab9e2acd0d0d	127.0.0.1:36835	1798915537.674364	\N	1	1	1798914937.6790643	http://127.0.0.1:36835/kept/.well-known/agent-card.json	\N	1798915537.697868	翻译	1	0
\.

COPY public.clock (id, reading, stored_at) FROM stdin;
1	1798914937.3302472	1798914931.330941
\.

COPY public.crawl_gaps (started_at, ended_at) FROM stdin;
\.

COPY public.drains (id, owner, drained_by) FROM stdin;
41e79c9f58c69acbfd27414e838a23bf	翻译	admin
\.

COPY public.evidence (skill_key, agent_id, witness, role, recent, at) FROM stdin;
\.

COPY public.head (id, revision, nonce, crawled_at, unreliable_at) FROM stdin;
1	48	5a7dd095	1798914937.2987838	0
\.

COPY public.history (agent_id, revision, kind, at, status, reason, card_digest, version, changes, condition) FROM stdin;
f067b4871c940677	8	card	2027-01-02 18:35:29.283444+00	live	\N	dfdefc1fa9aef95a9b8fbdcea6f19da237ff40dbbb3f978a4e66264a0798b671	1.0.0	{"skills_added":["translate"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
f067b4871c940677	8	status	2027-01-02 18:35:29.283444+00	live	\N	\N	\N	\N	live
f067b4871c940677	9	card	2027-01-02 18:35:29.383022+00	live	\N	8ef960a6178b25115e493eaedb311a6b00ce03a8c972fa8dbfb74dad727c50a7	2.0.0	{"skills_added":[],"skills_removed":[],"skills_changed":[],"name":null,"version":["1.0.0","2.0.0"],"endpoint":null,"other_fields":[],"values":[]}	live
b49cefd21ed1f682	11	card	2027-01-02 18:35:29.550358+00	live	\N	cea58b28ce6bd3c84daa5a1745cd299282c330ed6b318f58416ae9fbd37f4471	1.0.0	{"skills_added":["lapsed"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
b49cefd21ed1f682	11	status	2027-01-02 18:35:29.550358+00	live	\N	\N	\N	\N	live
b3fd2f0e0e30c273	13	card	2027-01-02 18:35:29.634791+00	live	\N	b816cb0bfd2659d21278a1d1d2dc5866d1c9ab9eaa2f510ad5f73715f5b90eb0	1.0.0	{"skills_added":["held"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
b3fd2f0e0e30c273	13	status	2027-01-02 18:35:29.634791+00	live	\N	\N	\N	\N	live
78ce96d073035244	15	card	2027-01-02 18:35:29.740893+00	live	\N	cfd32d19d0e178818e6b5dc7cfd1f22a39f7890cfff13171cf10be0a544d2980	1.0.0	{"skills_added":["left"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
78ce96d073035244	15	status	2027-01-02 18:35:29.740893+00	live	\N	\N	\N	\N	live
78ce96d073035244	16	status	2027-01-02 18:35:29.817796+00	down	It stopped, and released its last lease. It returns when it registers again.	\N	\N	\N	stopped
be52fae8b8b1ff7b	18	card	2027-01-02 18:35:30.27387+00	live	\N	98928978747a18714bd405624138198b153596bc1c7087bdf78720c343f17e96	1.0.0	{"skills_added":["drained"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
be52fae8b8b1ff7b	18	status	2027-01-02 18:35:30.27387+00	live	\N	\N	\N	\N	live
be52fae8b8b1ff7b	19	status	2027-01-02 18:35:30.311056+00	draining	It answers, but is not handed out while an admin keeps it draining.	\N	\N	\N	draining
a6137b634cd7fad9	21	card	2027-01-02 18:35:30.341778+00	live	\N	b0bdce1518db74ad162141b3aa1d03972cd750b6a0af3141514a927473c31341		{"skills_added":["guarded"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
a6137b634cd7fad9	21	status	2027-01-02 18:35:30.341778+00	live	\N	\N	\N	\N	live
7ef7d1e346388c26	23	card	2027-01-02 18:35:30.406035+00	down	The endpoint http://127.0.0.1:36835/dead/rpc answered 500, a server error.	c19bc13d2edaaf3e56cabde767cf8b56e18480670056253ec2902b8d0d7bd2d9	1.0.0	{"skills_added":["dead"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	down
7ef7d1e346388c26	23	status	2027-01-02 18:35:30.406035+00	down	The endpoint http://127.0.0.1:36835/dead/rpc answered 500, a server error.	\N	\N	\N	down
01867acba291335f	25	status	2027-01-02 18:35:30.470692+00	invalid	No card was found: http://127.0.0.1:36835/nothing/.well-known/agent-card.json answered 404. Serve the agent's card there.	\N	\N	\N	invalid
f12314c55f803e63	31	status	2027-01-02 18:35:30.649561+00	live	It is a catalog of 1 agents, which the registry follows.	\N	\N	\N	live
89ee3206c55f30e8	32	card	2027-01-02 18:35:30.669964+00	live	\N	3a420781cf27e89de1a2fbf3ccc30bfb4d053c3a938ab11c1657feac2d2f01c8	1.0.0	{"skills_added":["listed"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
89ee3206c55f30e8	32	status	2027-01-02 18:35:30.669964+00	live	\N	\N	\N	\N	live
b49cefd21ed1f682	33	status	2027-01-02 18:35:36.706219+00	down	Its last lease lapsed: no heartbeat came in time. Check that its process runs and reaches the registry.	\N	\N	\N	down
1c7a3badf538a322	38	card	2027-01-02 18:35:31.523429+00	live	\N	96492533d1ce30f85541785d5aba712aeeaf98d5e3338e6f8007287bae8aafaa	1.0.0	{"skills_added":["vetted"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
1c7a3badf538a322	38	status	2027-01-02 18:35:31.523429+00	live	\N	\N	\N	\N	live
d5ee33095762276c	41	card	2027-01-02 18:35:31.586313+00	live	\N	3b63ea44ba299e8de58640ebb6408f0b4821a2cef70cf9716911d3ef6f99423a	1.0.0	{"skills_added":["barred"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
d5ee33095762276c	41	status	2027-01-02 18:35:31.586313+00	live	\N	\N	\N	\N	live
b7f6e7401983c38a	44	card	2027-01-02 18:35:31.653813+00	draining	It says that it is not ready: Loading	210e70e55896b87b8e090d5060becf52b905ac84934db0dd3319bf8467e2197a	1.0.0	{"skills_added":["warming"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	draining
b7f6e7401983c38a	44	status	2027-01-02 18:35:31.653813+00	draining	It says that it is not ready: Loading	\N	\N	\N	draining
50e9ab9e2acd0d0d	46	card	2027-01-02 18:35:31.681405+00	live	\N	236f4157da5e4672c05ae7e9627b6e3719d103f3468a923b5368f020a764c093	1.0.0	{"skills_added":["kept"],"skills_removed":[],"skills_changed":[],"name":null,"version":null,"endpoint":null,"other_fields":[],"values":[]}	live
50e9ab9e2acd0d0d	46	status	2027-01-02 18:35:31.681405+00	live	\N	\N	\N	\N	live
50e9ab9e2acd0d0d	47	status	2027-01-02 18:35:31.724708+00	draining	It answers, but is not handed out while an admin keeps it draining.	\N	\N	\N	draining
\.

COPY public.leases (id, agent_id, seconds, expires_at, lapsed, not_ready, holder) FROM stdin;
b3fd2f0e0e30c273.83cededddf37e0b9fe99091e	b3fd2f0e0e30c273	86400	1799001329.6174245	f	\N	{"token_id":"admin-901d","name":"admin","expires_at":null}
b49cefd21ed1f682.03dd08d394fab560f258d848	b49cefd21ed1f682	5	1798914934.492427	t	\N	{"token_id":"admin-901d","name":"admin","expires_at":null}
b7f6e7401983c38a.ff8ccebb013d93eb8b284f21	b7f6e7401983c38a	86400	1799001337.641951	f	Loading	{"token_id":"admin-901d","name":"admin","expires_at":null}
\.

COPY public.notifier (id, holder, held_until, sequence, has_baseline) FROM stdin;
1	ebcbaf03f459592f	0	4	t
\.

COPY public.outbox (id, webhook_id, type, event, sequence, queued_at, owner) FROM stdin;
\.

COPY public.receivers (id, url, secret, deliveries, dropped) FROM stdin;
ca4c6e9f49ef	http://hook.test/	whsec_pO46xA1S6OLqb2DA+bxp+rBYwj9UinAPgxxJbJFdzsM=	[]	0
\.

COPY public.secrets (name, secret) FROM stdin;
gateway	\\xdac5d203bfe2cdb094c187139d4028e06d6a9ba44c18911a6eab602d84079807
\.

COPY public.skill_modes (agent_id, skill_id, direction, media_type) FROM stdin;
f067b4871c940677	translate	input	text/plain
f067b4871c940677	translate	output	text/plain
b49cefd21ed1f682	lapsed	input	text/plain
b49cefd21ed1f682	lapsed	output	text/plain
b3fd2f0e0e30c273	held	input	text/plain
b3fd2f0e0e30c273	held	output	text/plain
78ce96d073035244	left	input	text/plain
78ce96d073035244	left	output	text/plain
be52fae8b8b1ff7b	drained	input	text/plain
be52fae8b8b1ff7b	drained	output	text/plain
a6137b634cd7fad9	guarded	input	text/plain
a6137b634cd7fad9	guarded	output	text/plain
7ef7d1e346388c26	dead	input	text/plain
7ef7d1e346388c26	dead	output	text/plain
89ee3206c55f30e8	listed	input	text/plain
89ee3206c55f30e8	listed	output	text/plain
1c7a3badf538a322	vetted	input	text/plain
1c7a3badf538a322	vetted	output	text/plain
d5ee33095762276c	barred	input	text/plain
d5ee33095762276c	barred	output	text/plain
b7f6e7401983c38a	warming	input	text/plain
b7f6e7401983c38a	warming	output	text/plain
50e9ab9e2acd0d0d	kept	input	text/plain
50e9ab9e2acd0d0d	kept	output	text/plain
\.

COPY public.skill_tags (agent_id, skill_id, tag) FROM stdin;
f067b4871c940677	translate	stub
b49cefd21ed1f682	lapsed	stub
b3fd2f0e0e30c273	held	stub
78ce96d073035244	left	stub
be52fae8b8b1ff7b	drained	stub
a6137b634cd7fad9	guarded	stub
7ef7d1e346388c26	dead	stub
89ee3206c55f30e8	listed	stub
1c7a3badf538a322	vetted	stub
d5ee33095762276c	barred	stub
b7f6e7401983c38a	warming	stub
50e9ab9e2acd0d0d	kept	stub
\.

COPY public.skills (agent_id, skill_id, name, description) FROM stdin;
f067b4871c940677	translate	translate	Handles translate.
b49cefd21ed1f682	lapsed	lapsed	Handles lapsed.
b3fd2f0e0e30c273	held	held	Handles held.
78ce96d073035244	left	left	Handles left.
be52fae8b8b1ff7b	drained	drained	Handles drained.
a6137b634cd7fad9	guarded	guarded	Handles guarded.
7ef7d1e346388c26	dead	dead	Handles dead.
89ee3206c55f30e8	listed	listed	Handles listed.
1c7a3badf538a322	vetted	vetted	Handles vetted.
d5ee33095762276c	barred	barred	Handles barred.
b7f6e7401983c38a	warming	warming	Handles warming.
50e9ab9e2acd0d0d	kept	kept	Handles kept.
\.

COPY public.tokens (id, digest, name, role, owner, namespaces, read_namespaces, created_at, expires_at, kind, parent_id, revoked, call_namespaces) FROM stdin;
7adf1e76e41f	1b62c81dafceb867df3082bd27dae16ccd2d60c054fc69a5c24575b91d6e43dc	翻译	publisher	翻译	["team"]	["*"]	2027-01-02 18:35:29.16847+00	2999-01-01 00:00:00+00	api	\N	f	[]
33ea963a97de	33ea963a97dee4c8c8e138c944b58f5dde603a7fd653a3bc352947f4659c98f4	admin	admin	admin	["default"]	[]	2027-01-02 18:35:29.180106+00	\N	generated	\N	t	[]
947fa8708652	947fa87086529f4716e0e6f23a4bd1faceab76e254a3e54957436fcab6753d62	admin	admin	admin	["default"]	[]	2027-01-02 18:35:29.196091+00	\N	generated	\N	f	[]
6c68e80d1a38	6c68e80d1a38715b177936284d8dc50eebcbb35e2271c1d067ed6020052e241f	admin	admin	admin	["default","*"]	["default","*"]	2027-01-02 18:35:29.197431+00	2027-01-02 18:50:29.197431+00	link	947fa8708652	f	[]
bfe2e16bc2d4	bfe2e16bc2d4a0abe3983fedba6f84797d0ce12f55a9cf2c383506607f2a7bf4	admin	admin	admin	["default","*"]	["default","*"]	2027-01-02 18:35:29.198803+00	2027-01-03 06:35:29.198803+00	session	947fa8708652	f	[]
23dca0f1e6c6	39def4a0269d35ace2a3f18da867b101bf2b47410f6510381451f2f833927550	app	reader	app	["default"]	[]	2027-01-02 18:35:31.332892+00	\N	api	\N	f	["team"]
\.

COPY public.usage_counts (series_id, start, span, resolves, calls, failures, seconds, max_seconds) FROM stdin;
17ee91b37528dc6144dd	1798914900	60	0	3	1	0	0
f0ab4d0cc6822c941538	1798914900	60	0	3	1	0	0
44c235fc53a507ed0a36	1798914900	60	1	0	0	0	0
5a3ec10ce00730e000ae	1798914900	60	1	0	0	0	0
\.

COPY public.usage_series (id, caller, namespace, skill_key, agent_id, agent_owner, skill, used_at) FROM stdin;
17ee91b37528dc6144dd	翻译	team	kept	*kept	翻译	kept	1798914931.701743
f0ab4d0cc6822c941538	翻译	team	kept	50e9ab9e2acd0d0d	翻译	kept	1798914931.701743
44c235fc53a507ed0a36	admin	default	held	*held	admin	held	1798914932.1502259
5a3ec10ce00730e000ae	admin	default	held	b3fd2f0e0e30c273	admin	held	1798914932.1502259
\.

COPY public.vectors (model, text_hash, vector) FROM stdin;
model	hash	\\x0001ff
\.

COPY public.webhooks (id, owner, namespaces, events, format, console_url, token_id, role, name, created_at, expires_at, disabled) FROM stdin;
ca4c6e9f49ef	翻译	["team"]	[]	json	http://127.0.0.1:45069	7adf1e76e41f	publisher	警报	2027-01-02 18:35:31.349041+00	2999-01-01 00:00:00+00	f
\.

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_address_key UNIQUE (url_key);

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.approval_requirements
    ADD CONSTRAINT approval_requirements_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.cards
    ADD CONSTRAINT cards_pkey PRIMARY KEY (digest);

ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (revision);

ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_pkey PRIMARY KEY (agent_id);

ALTER TABLE ONLY public.clock
    ADD CONSTRAINT clock_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.crawl_gaps
    ADD CONSTRAINT crawl_gaps_pkey PRIMARY KEY (started_at);

ALTER TABLE ONLY public.drains
    ADD CONSTRAINT drains_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_pkey PRIMARY KEY (skill_key, agent_id, witness, role);

ALTER TABLE ONLY public.head
    ADD CONSTRAINT head_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (agent_id, revision, kind);

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.notifier
    ADD CONSTRAINT notifier_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.receivers
    ADD CONSTRAINT receivers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_key UNIQUE (digest);

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.usage_counts
    ADD CONSTRAINT usage_counts_pkey PRIMARY KEY (series_id, start, span);

ALTER TABLE ONLY public.usage_series
    ADD CONSTRAINT usage_series_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.vectors
    ADD CONSTRAINT vectors_pkey PRIMARY KEY (model, text_hash);

ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);

CREATE INDEX agents_sent_card_digest_idx ON public.agents USING btree (sent_card_digest);

CREATE INDEX agents_source_id_idx ON public.agents USING btree (source_id);

CREATE INDEX checks_lane_idx ON public.checks USING btree (lane, owner, due_at);

CREATE INDEX history_card_digest_idx ON public.history USING btree (card_digest);

CREATE INDEX leases_agent_id_idx ON public.leases USING btree (agent_id);

CREATE INDEX outbox_webhook_id_idx ON public.outbox USING btree (webhook_id, sequence);

CREATE INDEX skill_modes_agent_id_idx ON public.skill_modes USING btree (agent_id);

CREATE INDEX skill_tags_agent_id_idx ON public.skill_tags USING btree (agent_id);

CREATE INDEX skills_agent_id_idx ON public.skills USING btree (agent_id);

CREATE INDEX usage_counts_span_idx ON public.usage_counts USING btree (span, start);

CREATE INDEX usage_series_agent_id_idx ON public.usage_series USING btree (agent_id, id);

CREATE INDEX usage_series_agent_owner_idx ON public.usage_series USING btree (agent_owner, id);

CREATE INDEX usage_series_caller_idx ON public.usage_series USING btree (caller, id);

CREATE INDEX usage_series_namespace_idx ON public.usage_series USING btree (namespace, id);

CREATE INDEX usage_series_skill_key_idx ON public.usage_series USING btree (skill_key, id);

CREATE INDEX usage_series_used_at_idx ON public.usage_series USING btree (used_at);

ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_webhook_id_fkey FOREIGN KEY (webhook_id) REFERENCES public.webhooks(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.receivers
    ADD CONSTRAINT receivers_id_fkey FOREIGN KEY (id) REFERENCES public.webhooks(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.skill_modes
    ADD CONSTRAINT skill_modes_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.skill_tags
    ADD CONSTRAINT skill_tags_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.skills
    ADD CONSTRAINT skills_agent_id_fkey FOREIGN KEY (agent_id) REFERENCES public.agents(id) ON DELETE CASCADE;


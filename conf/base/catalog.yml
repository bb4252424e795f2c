# Every dataset is versioned, and a save is whole or absent. `{table}` is a table's slug.
# They are listed in the order in which they are made. The run adds its inputs, such as `source`, and the views
# between stages, such as `networks`. It replaces `output` when one is named.
# Your own entries go in conf/local/catalog.yml.

# ingest

"{table}__raw":
  type: tablekin.orchestration.datasets.ArrowDataset
  filepath: ${workspace:}/1_ingest/raw/{table}.arrow
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

# With differential privacy, the rows that stand for the real ones from here on, and their schema with the ledger.
proxies:
  type: tablekin.orchestration.datasets.ArrowFolderDataset
  filepath: ${workspace:}/1_ingest/proxies
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

proxy_schema:
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.schema.Schema
  filepath: ${workspace:}/1_ingest/proxy_schema.json
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

"{table}__typed":
  type: tablekin.orchestration.datasets.ArrowDataset
  filepath: ${workspace:}/1_ingest/typed/{table}.arrow
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

origin:
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.origin.Origin
  filepath: ${workspace:}/1_ingest/origin.json
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

schema:
  type: tablekin.orchestration.previews.SchemaDataset
  record: tablekin.schema.Schema
  filepath: ${workspace:}/1_ingest/schema.json
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

profile:
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.ingest.Profile
  filepath: ${workspace:}/1_ingest/profile.json
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

# In an update without the real old rows, those drawn from the old model.
replay:
  type: tablekin.orchestration.datasets.ArrowFolderDataset
  filepath: ${workspace:}/1_ingest/replay
  versioned: true
  metadata: {kedro-viz: {layer: ingest}}

# ordering

"{table}__associations":
  type: tablekin.orchestration.previews.HeatMapDataset
  filepath: ${workspace:}/2_ordering/associations/{table}.parquet
  versioned: true
  metadata: {kedro-viz: {layer: ordering}}

plan:
  type: tablekin.orchestration.previews.PlanDataset
  record: tablekin.planning.Plan
  filepath: ${workspace:}/2_ordering/plan.json
  versioned: true
  metadata: {kedro-viz: {layer: ordering}}

# tokenization

"{table}__arranged":
  type: tablekin.orchestration.datasets.ArrowFolderDataset
  filepath: ${workspace:}/3_tokenization/arranged/{table}
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

lookup_tables:
  type: tablekin.orchestration.datasets.ArrowFolderDataset
  filepath: ${workspace:}/3_tokenization/lookup_tables
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

held_out:
  type: tablekin.orchestration.datasets.ArrowFolderDataset
  filepath: ${workspace:}/3_tokenization/held_out
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

"{table}__codecs":
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.tokenization.TableCodecs
  filepath: ${workspace:}/3_tokenization/codecs/{table}.json
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

"{table}__tokens":
  type: tablekin.orchestration.datasets.TokensDataset
  filepath: ${workspace:}/3_tokenization/tokens/{table}
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

vocabulary:
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.tokenization.TableCodecs
  by_name: true
  filepath: ${workspace:}/3_tokenization/vocabulary.json
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

"{table}__layout":
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.tokenization.TableLayout
  filepath: ${workspace:}/3_tokenization/layout/{table}.json
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

"{table}__examples":
  type: tablekin.orchestration.datasets.TokensDataset
  filepath: ${workspace:}/3_tokenization/examples/{table}
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

# With learned text, its tokens and its examples.
lexicon:
  type: tablekin.orchestration.datasets.RecordDataset
  record: tablekin.language.Lexicon
  filepath: ${workspace:}/3_tokenization/lexicon.json
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

corpus:
  type: tablekin.orchestration.datasets.TokensDataset
  filepath: ${workspace:}/3_tokenization/corpus
  versioned: true
  metadata: {kedro-viz: {layer: tokenization}}

# training

# In an update, the old weights in their new places.
"{table}__start":
  type: tablekin.orchestration.datasets.NetworkDataset
  filepath: ${workspace:}/4_training/start/{table}
  versioned: true
  metadata: {kedro-viz: {layer: training}}

"{table}__network":
  type: tablekin.orchestration.datasets.NetworkDataset
  filepath: ${workspace:}/4_training/network/{table}
  versioned: true
  metadata: {kedro-viz: {layer: training}}

"{table}__metrics":
  type: tablekin.orchestration.curves.MetricsDataset
  filepath: ${workspace:}/4_training/metrics/{table}.json
  versioned: true
  metadata: {kedro-viz: {layer: training}}

language:
  type: tablekin.orchestration.datasets.LanguageDataset
  filepath: ${workspace:}/4_training/language
  versioned: true
  metadata: {kedro-viz: {layer: training}}

# sampling

"{table}__sampled":
  type: tablekin.orchestration.datasets.SampledDataset
  filepath: ${workspace:}/5_sampling/sampled/{table}.arrow
  versioned: true
  metadata: {kedro-viz: {layer: sampling}}

texts:
  type: tablekin.orchestration.datasets.ArrowFolderDataset
  filepath: ${workspace:}/5_sampling/texts
  versioned: true
  metadata: {kedro-viz: {layer: sampling}}

"{table}__synthetic":
  type: tablekin.orchestration.previews.SyntheticDataset
  filepath: ${workspace:}/5_sampling/synthetic/{table}.parquet
  versioned: true
  metadata: {kedro-viz: {layer: sampling}}

output:
  type: tablekin.orchestration.datasets.DatabaseDataset
  filepath: ${workspace:}/5_sampling/database
  versioned: true
  metadata: {kedro-viz: {layer: sampling}}

# evaluation

scores:
  type: tablekin.orchestration.previews.ScoresDataset
  record: tablekin.evaluation.Scores
  filepath: ${workspace:}/6_evaluation/scores.json
  versioned: true
  metadata: {kedro-viz: {layer: evaluation}}

# With differential privacy, the scores against the real rows.
comparison:
  type: tablekin.orchestration.previews.ScoresDataset
  record: tablekin.evaluation.Scores
  filepath: ${workspace:}/6_evaluation/comparison.json
  versioned: true
  metadata: {kedro-viz: {layer: evaluation}}

report:
  type: tablekin.orchestration.datasets.TextDataset
  filepath: ${workspace:}/6_evaluation/report.html
  versioned: true
  metadata: {kedro-viz: {layer: evaluation}}

# Time, peak memory and peak GPU memory of each node of a run.
resources:
  type: tablekin.orchestration.datasets.PublicRecordDataset
  record: tablekin.orchestration.resources.Usage
  by_name: true
  filepath: ${workspace:}/resources.json
  versioned: true

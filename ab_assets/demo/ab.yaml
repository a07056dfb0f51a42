# A generated shop in three regions, written by `ab-assets demo`.
unit: user_id

regions:
  eu: {data: data/eu, due: 6h}
  us: {data: data/us, due: 12h}
  apac: {data: data/apac, due: 12h}

assignments:
  files: assignments/*.parquet
  experiment: experiment
  variant: variant
  time: assigned_at

sources:
  orders: {files: orders/*.csv, time: ordered_at}
  views: {files: views/*.parquet, time: viewed_at, where: not is_bot}

metrics:
  conversion: {kind: proportion, source: orders, where: amount > 0}
  revenue: {kind: mean, source: orders, sum: amount, cap: 2000, cuped: 7d}
  load_p95: {kind: percentile, at: 95, source: views, each: load_ms, better: lower}
  click_rate: {kind: ratio, source: views, sum: clicked, per: {count: "*"}, posterior: unit}
  views_per_session: {kind: ratio, source: views, count: "*", per: {distinct: session_id}}
  week_two_return: {kind: proportion, source: views, window: [7d, 10d], posterior: day}
  views_p90: {kind: percentile, at: 90, source: views, count: "*"}
  cart_to_order:
    kind: funnel
    window: 3d
    steps:
      - {source: views, where: "page = 'cart'"}
      - {source: views, where: "page = 'payment'"}
      - {source: orders}

experiments:
  checkout:
    owner: payments
    hypothesis: A checkout on one page makes more of those who start it buy
    start: 2026-03-01
    end: 2026-03-14
    variants: {control: 50, one_page: 50}
    phases:  # a careful start, which lasted longer in eu
      - {from: 2026-03-01, variants: {control: 90, one_page: 10}}
      - {from: 2026-03-02, regions: [us, apac], variants: {control: 50, one_page: 50}}
      - {from: 2026-03-02 14:00, regions: [eu], variants: {control: 50, one_page: 50}}
    trigger: {source: views, where: "page = 'cart'"}  # only those who reach the cart see a checkout
    goals: [conversion, revenue]
    guardrails: [load_p95]
    margins: {load_p95: 3%}
    segments: [platform]

/// The look of the hub's pages, in light and dark. On a narrow screen each row becomes a card.
enum FleetStyle {
    static let sheet: HTML = """
        :root {
          color-scheme: light dark;
          --page: #f3f5f7;
          --card: #fff;
          --text: #17212b;
          --quiet: #566573;
          --line: #dde3e8;
          --bad: #b3261e;
          --well: #1a7f4b;
          --push: #0b63c4;
          --pull: #8fbdea;
        }
        @media (prefers-color-scheme: dark) {
          :root {
            --page: #0f141a;
            --card: #19212a;
            --text: #e4eaf0;
            --quiet: #9aa8b5;
            --line: #2c3844;
            --bad: #ff9b91;
            --well: #57c98b;
            --push: #6db3ff;
            --pull: #35618f;
          }
        }
        * { box-sizing: border-box }
        body {
          margin: 0;
          background: var(--page);
          color: var(--text);
          font: 15px/1.45 system-ui, sans-serif;
        }
        main { max-width: 68rem; margin: auto; padding: 1rem }
        header, figcaption, .axis {
          display: flex;
          flex-wrap: wrap;
          justify-content: space-between;
          align-items: center;
          gap: .25rem 1rem;
        }
        h1 { margin: 0; font-size: 1.4rem; overflow-wrap: anywhere }
        h2 { margin: 0 0 .5rem; font-size: 1rem }
        a { color: var(--push); text-decoration: none }
        a:hover { text-decoration: underline }
        code { font-size: .85rem }
        .well { --state: var(--well) }
        .troubled { --state: var(--bad) }
        .revoked { --state: var(--quiet) }
        p { margin: .25rem 0 }
        .quiet { color: var(--quiet); font-size: .85rem }
        .card {
          width: 100%;
          margin: 1rem 0;
          background: var(--card);
          border: 1px solid var(--line);
          border-radius: .6rem;
        }
        figure.card, form.card, section.card, .empty { padding: 1rem }
        svg {
          display: block;
          width: 100%;
          height: 3.5rem;
          margin: .5rem 0 .25rem;
          border-bottom: 1px solid var(--line);
        }
        .push { fill: var(--push); background: var(--push) }
        .pull { fill: var(--pull); background: var(--pull) }
        i {
          display: inline-block;
          width: .7em;
          height: .7em;
          margin: 0 .35em 0 .5em;
          border-radius: 2px;
        }
        table { border-spacing: 0; overflow: hidden; font-variant-numeric: tabular-nums }
        th, td { padding: .55rem .9rem; text-align: left; vertical-align: top }
        .number { text-align: right; white-space: nowrap }
        thead th { color: var(--quiet); font-size: .85rem; font-weight: 500 }
        tbody th, tbody td { border-top: 1px solid var(--line) }
        tbody th { width: 38%; overflow-wrap: anywhere; box-shadow: inset 4px 0 var(--state) }
        td:first-of-type { overflow-wrap: anywhere }
        td + td { white-space: nowrap }
        .bad, .remark { display: block; color: var(--state, var(--bad)); font-size: .85rem; font-weight: 400 }
        .filter, nav { display: flex; flex-wrap: wrap; align-items: center; gap: .5rem }
        .filter input { flex: 1 1 14rem }
        .filter input, select { min-width: 0; max-width: 100%; background: var(--card) }
        nav { margin: .75rem 0; gap: 1.25rem }
        nav span { margin-right: auto }
        table.card { margin: 0 }
        .remarks { padding: .75rem 1rem; list-style: none; color: var(--state); box-shadow: inset 4px 0 var(--state) }
        .columns { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem }
        .columns .card { margin: 0 }
        dl { display: grid; grid-template-columns: 7.5rem 1fr; gap: .35rem .75rem; margin: 0 0 .5rem }
        dt { color: var(--quiet) }
        .remarks li + li { margin-top: .35rem }
        dd, li { margin: 0; overflow-wrap: anywhere }
        .sign-in { display: grid; gap: .6rem; max-width: 26rem; margin: 12vh auto }
        input, select, button {
          padding: .55rem .9rem;
          font: inherit;
          color: inherit;
          background: var(--page);
          border: 1px solid var(--quiet);
          border-radius: .4rem;
        }
        button {
          cursor: pointer;
          color: var(--card);
          background: var(--push);
          border-color: var(--push);
        }
        button.plain { color: inherit; background: none; border-color: var(--line); white-space: nowrap }
        @media (max-width: 44rem) {
          thead { display: none }
          table, tbody { display: block }
          tr {
            display: grid;
            grid-template-columns: 1fr 1.5fr 1fr;
            padding: .5rem 0;
            box-shadow: inset 4px 0 var(--state);
          }
          tr + tr { border-top: 1px solid var(--line) }
          tbody th { width: auto; grid-column: 1 / -1; box-shadow: none }
          td:first-of-type { grid-column: span 2 }
          td + td { white-space: normal }
          .columns { grid-template-columns: 1fr }
          header { flex-wrap: nowrap }
          h1 { font-size: 1.15rem }
          .filter input { flex-basis: 100% }
          select { flex: 1 1 6rem; padding-inline: .5rem }
          tbody th, tbody td { padding: .15rem 0 .15rem .9rem; border: 0; overflow-wrap: anywhere }
          .number { text-align: left; white-space: normal }
          td::before {
            content: attr(data-label);
            display: block;
            color: var(--quiet);
            font-size: .75rem;
          }
        }
        """
}

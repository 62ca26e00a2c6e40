//! `rediag playbooks check` follows every name, and a released playbook with such a slip still loads.

use crate::support::program::run;

const PLAYBOOK: &str = r#"
id = "own"
title = "Own"
about = "It reads one formula."

[let]
either = { value = "(nodes or silent_nodes) | first" }

[[step]]
id = "look"
question = "FORMULA"
when = "false"
yes.conclude = "found"

[[conclusion]]
id = "found"
severity = "note"
certainty = "likely"
side = "server"
summary = "Found"
"#;

#[test]
fn a_wrong_name_is_found_behind_an_index_a_filter_an_alternative_or_a_loop() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("own.toml");
    let path = file.to_str().unwrap();
    for formula in [
        "{{ nodes[0].address }}",
        "{{ nodes[:2] | map(attribute='address') | listed }}",
        "{{ nodes | selectattr('address', 'eq', 'a:1') | list }}",
        "{{ (nodes | sort(attribute='keys') | last).address }}",
        "{{ either.address }} {{ either.detail }}",
        "{% for node in nodes + silent_nodes %}{{ node.address }} {{ loop.last }}{% endfor %}",
        "{% set node = nodes | first if nodes else none %}{{ node['address'] }}",
    ] {
        std::fs::write(&file, PLAYBOOK.replace("FORMULA", formula)).unwrap();
        assert_eq!(run(&["playbooks", "check", path]).status, 0, "{formula}");

        let misspelt = formula.replace("address", "adress");
        std::fs::write(&file, PLAYBOOK.replace("FORMULA", &misspelt)).unwrap();
        run(&["playbooks", "check", path])
            .assert_refused(2, "own.toml:11: there is no name `adress`");
        let listed = run(&["playbooks", "--playbook-dir", path]);
        assert!(listed.status == 0 && listed.errors.contains("warning"), "{listed:?}");
    }
}

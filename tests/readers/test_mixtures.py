"""A table is one kind of row. All the data are simulated, some in the layouts of other tools."""

from itertools import product

import pytest

from tests.readers.outcomes import advised_where, places, said, values


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("name", ["ObsName", "Response"])
def test_phoenix_residuals_of_two_observations(read_samples, name):
    rows = [
        ("base", person, time, scale * 2, scale * 3, scale * (person + time), kind, 0)
        for person, time, (kind, scale) in product((1, 2), (1, 4), (("CObs", 1), ("EObs", 50)))
    ]
    text = table(f"Scenario,ID,IVAR,PRED,IPRED,DV,{name},WhichReset", rows)
    sheet = read_samples(text, where=advised_where(read_samples(text)), prediction="population")
    assert (values(sheet, "observed"), values(sheet, "time")) == ([2, 5, 3, 6], [1, 4, 1, 4])


def test_pmetrics_stacks_types_summaries_and_outputs(read_samples):
    kinds = product(enumerate(("pop", "post")), enumerate(("mean", "median")), (1, 2), (1, 2))
    rows = [
        (person, 12, 10 * output + person, 100 * output + 10 * t + c, kind, centre, output, 1)
        for (t, kind), (c, centre), output, person in kinds
    ]
    text = table("id,time,obs,pred,pred.type,icen,outeq,block", rows)
    column = ("participant=id", "observed=obs", "predicted=pred")

    def read(**options):
        return read_samples(text, "op.csv", column=column, **options)

    where = advised_where(read(prediction="population"))
    assert where == ("outeq=1", "pred.type=pop", "icen=mean")
    assert values(read(where=where, prediction="population"), "predicted") == [100, 100]
    posterior = ("pred.type=post", "icen=median", "outeq=1")
    assert "give --prediction" in said(read(where=posterior))
    assert values(read(where=posterior, prediction="individual"), "predicted") == [111, 111]


def test_pumas_inspection(read_samples):
    text = "id,time,evid,dv,amt,cmt,dv_pred,dv_ipred\n1,0,1,,100,1,,\n1,1,0,5,0,,6,5.5\n"
    assert "map its columns" in said(read_samples(text))
    sheet = read_samples(text, column=("predicted=dv_pred",), prediction="population")
    assert (values(sheet, "observed"), values(sheet, "predicted")) == ([5], [6])


def test_mrgsolve_replicates_may_be_many(read_samples):
    rows = [(person, 1, n + person / 10, 4, n) for n, person in product(range(1, 201), (1, 2))]
    text = table("ID,time,DV,IPRED,irep", rows)
    sheet = read_samples(text, where=advised_where(read_samples(text)))
    assert values(sheet, "observed") == [1.1, 1.2]


def test_adam_copies_under_a_name_with_a_space(read_samples):
    rows = [(person, t, 10 * person + t, t / 2, "") for person, t in product((1, 2), range(1, 9))]
    text = table("ID,TIME,DV,PRED,Derivation type", [(1, 8, 18, 4, "COPY OF"), *rows])
    assert advised_where(read_samples(text)) == ("Derivation type=copy of",)
    assert values(read_samples(text, where=advised_where(read_samples(text))), "observed") == [18]
    assert len(values(read_samples(text, where=("Derivation type=",)), "observed")) == 16


def test_adam_copies_a_trough_to_the_start_of_the_next_dose(read_samples):
    text = "ID,ARRLT,DV,PRED,DTYPE\n1,1,9,8,\n1,24,2,3,\n1,0,2,3,COPY\n1,2,11,12,\n"
    column = ("time=ARRLT",)
    where = advised_where(read_samples(text, column=column))
    assert values(read_samples(text, column=column, where=where), "observed") == [9, 2, 11]


def test_two_models_in_a_table_with_no_times(read_samples):
    text = "ID,DV,PRED,run\n1,5,6,a\n1,7,8,a\n1,5,6.5,b\n1,7,8.5,b\n"
    sheet = read_samples(text, where=advised_where(read_samples(text)))
    assert values(sheet, "predicted") == [6, 8]


def test_ruling_out_one_kind_may_leave_several(read_samples):
    text = "ID,DV,PRED,CMT\n1,2,3,1\n1,20,30,2\n1,200,300,3\n"
    assert "several kinds (1 and 2)" in said(read_samples(text, where=("CMT!=3",)))


@pytest.mark.parametrize("people", [2, 200])
def test_replicate_assays_import(read_samples, people):
    samples = enumerate(product(range(people), (1, 2), (0, 0.25)))
    rows = [(p, t, t + error, t + 0.1, f"S{n}", p % 2, t, n / 7) for n, (p, t, error) in samples]
    sheet = read_samples(table("ID,TIME,DV,PRED,Sample,SEX,NTIME,IWRES", rows))
    assert values(sheet, "observed") == [1, 1.25, 2, 2.25] * people


def test_a_value_that_recurs_by_chance_is_no_copy(read_samples):
    rows = [(p, 5 if p == 0 else day + p, day + p / 8, day) for p, day in product(range(4), (1, 2))]
    assert len(values(read_samples(table("ID,DV,PRED,DAY", rows)), "observed")) == 8


def test_times_that_restart_with_each_visit(read_samples):
    text = "ID,TIME,DV,PRED,PERIOD,DOSE\n1,1,5,6,1,10\n1,1,9,12,2,20\n2,1,4,6,1,10\n"
    assert places(read_samples(text)) == {(None, "PERIOD")}
    assert "--column occasion=PERIOD" in said(read_samples(text))
    assert values(read_samples(text, column=("occasion=PERIOD",)), "occasion") == [*"121"]
    assert values(read_samples(text, where=("PERIOD=1|2",)), "observed") == [5, 9, 4]


@pytest.mark.parametrize("separator", [",", " "])
def test_ids_that_restart_with_each_site(read_samples, separator):
    text = "SITE,ID,TIME,DV,PRED\n7,1,1,2,3\n7,2,1,3,4\n8,1,2,4,5\n".replace(",", separator)
    assert places(read_samples(text)) == {(4, "ID")}
    assert "--ids per-site" in said(read_samples(text))
    assert values(read_samples(text, ids="per-site"), "participant") == ["7 / 1", "7 / 2", "8 / 1"]
    moved = read_samples(text, ids="across-sites")
    assert (values(moved, "participant"), moved.ids_span_sites) == ([*"121"], True)


def test_choosing_several_studies_does_not_merge_their_people(read_samples):
    text = "STUDY,ID,DV,PRED\n3,1,2,3\n4,1,4,5\n"
    assert "--ids per-site" in said(read_samples(text, where=("STUDY=3|4",)))
    assert values(read_samples(text, study=None), "study") == ["3", "4"]


def test_sites_with_ids_of_their_own_need_no_word(read_samples):
    assert values(read_samples("SITE,ID,DV,PRED\n7,1,2,3\n8,2,4,5\n"), "participant") == [*"12"]


def test_ids_per_site_need_a_site(read_samples):
    sheet = read_samples("SITE,ID,DV,PRED\n7,1,2,3\n,1,4,5\n", ids="per-site")
    assert places(sheet) == {(3, None)}


def test_two_sampling_sites_of_one_person_are_two_kinds(read_samples):
    text = "Site,ID,TIME,DV,PRED\nartery,1,1,2,3\nvein,1,1,4,3\nartery,2,1,5,6\n"
    where = advised_where(read_samples(text, ids="across-sites"))
    assert values(read_samples(text, where=where), "observed") == [2, 5]

// Generated from openrpc.json by protocol/generate.py. Do not edit.

/** Each method's params, result and refusals. */
export interface Methods {
  /** Store a blob, replacing any earlier one. It is on disk before the reply. */
  "continuation.put": {
    params: ContinuationPutParams;
    result: Written;
    refusal:
      | "invalid_identifier"
      | "client_id_mismatch"
      | "precondition_failed"
      | "blob_too_large"
      | "limit_exceeded";
  };
  /** Read a blob, or a piece of one, and its metadata. */
  "continuation.get": {
    params: ContinuationGetParams;
    result: Entry;
    refusal:
      | "invalid_identifier"
      | "client_id_mismatch"
      | "precondition_failed"
      | "not_found"
      | "limit_exceeded";
  };
  /** Remove an entry. Without if_sha256, dropping an absent one succeeds. */
  "continuation.drop": {
    params: ContinuationDropParams;
    result: Done;
    refusal:
      | "invalid_identifier"
      | "client_id_mismatch"
      | "precondition_failed"
      | "limit_exceeded";
  };
  /** List a thread's live entries by key, passing over damaged ones. */
  "continuation.list": {
    params: ContinuationListParams;
    result: Listing;
    refusal:
      | "invalid_identifier"
      | "limit_exceeded";
  };
  /** Remove a thread and everything in it. If killed, it leaves the thread whole or gone. */
  "continuation.drop_thread": {
    params: ContinuationDropThreadParams;
    result: ThreadDropped;
    refusal:
      | "invalid_identifier"
      | "limit_exceeded";
  };
  /**
   * Store a blob under the next key of a prefix. It is on disk before the reply. Keys sort in
   * the order of appending, from any number of processes, and nothing is overwritten.
   */
  "continuation.append": {
    params: ContinuationAppendParams;
    result: Appended;
    refusal:
      | "invalid_identifier"
      | "blob_too_large"
      | "operation_mismatch"
      | "limit_exceeded";
  };
  /** Remove all but the last entries of a prefix. If killed, it has removed only the first. */
  "continuation.drop_range": {
    params: ContinuationDropRangeParams;
    result: RangeDropped;
    refusal:
      | "invalid_identifier"
      | "limit_exceeded";
  };
  /** Read an entry's metadata, size and SHA-256, without its blob. */
  "continuation.stat": {
    params: ContinuationStatParams;
    result: EntryStat;
    refusal:
      | "invalid_identifier"
      | "client_id_mismatch"
      | "not_found"
      | "limit_exceeded";
  };
  /** List the threads by name, with what each holds on disk. */
  "continuation.threads": {
    params: ContinuationThreadsParams;
    result: ThreadPage;
    refusal:
      | "invalid_identifier"
      | "limit_exceeded";
  };
  /** Remove expired entries, abandoned temporary files and empty threads. */
  "continuation.gc": {
    params: ContinuationGcParams;
    result: Collected;
    refusal:
      | "limit_exceeded";
  };
  /** Read the focus, requirements, plans and goals. Paging applies to the plans. */
  "notebook.show": {
    params: NotebookShowParams;
    result: Contents;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "limit_exceeded";
  };
  /** Say what is being worked on now, replacing the earlier focus. */
  "notebook.focus.set": {
    params: NotebookFocusSetParams;
    result: Focus;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Record something that the user asked for, in their exact words. */
  "notebook.requirement.add": {
    params: NotebookRequirementAddParams;
    result: Requirement;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Confirm, drop or reopen a requirement. Its text never changes. */
  "notebook.requirement.update": {
    params: NotebookRequirementUpdateParams;
    result: Requirement;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** List every requirement, oldest first, including those evicted from the ledger. */
  "notebook.requirement.list": {
    params: NotebookRequirementListParams;
    result: RequirementPage;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "limit_exceeded";
  };
  /** Create a plan. It becomes the active one if there is none. */
  "notebook.plan.create": {
    params: NotebookPlanCreateParams;
    result: Plan;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Read one plan. */
  "notebook.plan.get": {
    params: NotebookPlanGetParams;
    result: Plan;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "limit_exceeded";
  };
  /** Choose the active plan, from which the next actions come. */
  "notebook.plan.activate": {
    params: NotebookPlanActivateParams;
    result: Focus;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Add a step at the end of a plan. */
  "notebook.step.add": {
    params: NotebookStepAddParams;
    result: Plan;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Change a step. Rewording a proven one makes it claimed. */
  "notebook.step.update": {
    params: NotebookStepUpdateParams;
    result: Plan;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Mark a step proven, if the session's log shows that the cited calls succeeded. */
  "notebook.step.prove": {
    params: NotebookStepProveParams;
    result: Plan;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "evidence_rejected"
      | "precondition_failed"
      | "limit_exceeded";
  };
  /** Create a measurable goal. */
  "notebook.goal.create": {
    params: NotebookGoalCreateParams;
    result: NotebookGoal;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Change a goal. Rewording a proven one makes it claimed. */
  "notebook.goal.update": {
    params: NotebookGoalUpdateParams;
    result: NotebookGoal;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Mark a goal proven, if the session's log shows that the cited calls succeeded. */
  "notebook.goal.prove": {
    params: NotebookGoalProveParams;
    result: NotebookGoal;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "evidence_rejected"
      | "limit_exceeded";
  };
  /** List a session's recent tool calls, or with no session the project's runs, newest first. */
  "notebook.evidence": {
    params: NotebookEvidenceParams;
    result: RecentCalls;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "limit_exceeded";
  };
  /** Write handoff.md for whoever comes next. The same state gives the same bytes. */
  "notebook.handoff": {
    params: NotebookHandoffParams;
    result: Handoff;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** Move part of the notebook to the trash, from which it can be restored. */
  "notebook.clear": {
    params: NotebookClearParams;
    result: Snapshot;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "limit_exceeded";
  };
  /** List what was cleared from any of the project's notebooks, oldest first. */
  "notebook.trash.list": {
    params: NotebookTrashListParams;
    result: TrashPage;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "limit_exceeded";
  };
  /** Put a snapshot back. If anything is in the way, nothing moves. */
  "notebook.trash.restore": {
    params: NotebookTrashRestoreParams;
    result: Snapshot;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "unusable_file"
      | "locked"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Delete, for good, the snapshots that are more than seven days old. */
  "notebook.trash.purge": {
    params: NotebookTrashPurgeParams;
    result: Purged;
    refusal:
      | "invalid_identifier"
      | "outside_fence"
      | "not_found"
      | "limit_exceeded";
  };
  /** Register a goal for a project. */
  "work.goal.create": {
    params: WorkGoalCreateParams;
    result: GoalWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Change a goal's direction, project or policy. */
  "work.goal.update": {
    params: WorkGoalUpdateParams;
    result: GoalWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "not_permitted"
      | "limit_exceeded";
  };
  /**
   * Close a goal. It stays readable, and refuses changes. Each of its own commands needs a
   * proof. Live leases, unfinished todos and work that has not landed are warned of.
   */
  "work.goal.close": {
    params: WorkGoalCloseParams;
    result: GoalWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "criteria_unmet"
      | "evidence_rejected"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** Open a closed goal again. */
  "work.goal.reopen": {
    params: WorkGoalReopenParams;
    result: GoalWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "limit_exceeded";
  };
  /** Read a goal's registry entry and its agents. */
  "work.goal.get": {
    params: WorkGoalGetParams;
    result: Goal;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "limit_exceeded";
  };
  /** List the goals by id. */
  "work.goal.list": {
    params: WorkGoalListParams;
    result: GoalPage;
    refusal:
      | "not_found"
      | "missing_extra"
      | "limit_exceeded";
  };
  /**
   * Load a plan file as todos, all at once or not at all. If there is no goal, the file's
   * heading becomes one. Loading again adds and updates, and undoes no progress. Under an item,
   * the bullets after:, check: and files: give what it waits for, the commands that must pass,
   * and the files that it changes. The plans of other tools are recognised by their content.
   * Later loads of the file keep format, in_order, take_checks and check.
   */
  "work.plan.load": {
    params: WorkPlanLoadParams;
    result: PlanLoaded;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "unusable_file"
      | "not_permitted"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Write the generated region of the goal's workbench file again. This repairs a failed one. */
  "work.workbench": {
    params: WorkWorkbenchParams;
    result: Workbench;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "limit_exceeded";
  };
  /** Read the todos in a LoopX ACTIVE_GOAL_STATE.md. */
  "work.markdown.read": {
    params: WorkMarkdownReadParams;
    result: MarkdownTodos;
    refusal:
      | "not_found"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Show what moving a goal's authority would do. Changes nothing. */
  "work.cutover.preview": {
    params: WorkCutoverPreviewParams;
    result: CutoverPlan;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "precondition_failed"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Move a goal's authority, as previewed. It is safe to repeat. */
  "work.cutover.apply": {
    params: WorkCutoverApplyParams;
    result: GoalWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "precondition_failed"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Let an agent work on a goal. Registering it again updates its route. */
  "work.agent.register": {
    params: WorkAgentRegisterParams;
    result: AgentWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** Add a todo to a goal. */
  "work.todo.add": {
    params: WorkTodoAddParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "limit_exceeded";
  };
  /**
   * Change an unfinished todo. A list replaces the old one, except that gates stay. Rewording
   * it voids its sign-offs and evidence. Blocking or deferring it ends its lease.
   */
  "work.todo.update": {
    params: WorkTodoUpdateParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "dependency_cycle"
      | "lease_conflict"
      | "not_ready"
      | "gated"
      | "limit_exceeded";
  };
  /** Retire a todo in favour of another, which takes over its dependents and its gates. */
  "work.todo.supersede": {
    params: WorkTodoSupersedeParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "dependency_cycle"
      | "not_ready"
      | "gated"
      | "limit_exceeded";
  };
  /**
   * Take up again a todo that is done, cancelled, set aside or waiting for a sign-off. Its
   * unfinished dependents wait again, and lose their leases. Its old evidence and sign-offs no
   * longer count. Only an operator can reopen a gate.
   */
  "work.todo.reopen": {
    params: WorkTodoReopenParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "dependency_cycle"
      | "limit_exceeded";
  };
  /** Keep a todo for one agent, whose next claim gets it. Any other holder loses its lease. */
  "work.todo.assign": {
    params: WorkTodoAssignParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /**
   * Drop a todo, so that nothing waits for it. Its status becomes superseded, by nothing. Only
   * an operator can cancel a gate, or a todo that has criteria.
   */
  "work.todo.cancel": {
    params: WorkTodoCancelParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** End a todo's lease, as when its holder's session is over, so that any agent can claim it. */
  "work.todo.free": {
    params: WorkTodoFreeParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** As an operator, accept what a done todo changed, so that it is no longer suspect. */
  "work.todo.accept": {
    params: WorkTodoAcceptParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** Show what a todo changed from its first claim to its completion, or until now. */
  "work.todo.diff": {
    params: WorkTodoDiffParams;
    result: Diff;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Read a todo or a gate, with its evidence. */
  "work.todo.get": {
    params: WorkTodoGetParams;
    result: TodoDetail;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** List the events that name a todo or a gate, the latest first. */
  "work.todo.history": {
    params: WorkTodoHistoryParams;
    result: EventPage;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** List todos and gates, oldest first. */
  "work.todo.list": {
    params: WorkTodoListParams;
    result: TodoPage;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** List what could be claimed now, best first. */
  "work.todo.ready": {
    params: WorkTodoReadyParams;
    result: TodoPage;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /**
   * Take a todo, or the best ready one, and get its lease. Claiming a todo that you already
   * hold gives a new lease, and ends the old one.
   */
  "work.todo.claim": {
    params: WorkTodoClaimParams;
    result: Leased;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "nothing_ready"
      | "not_ready"
      | "gated"
      | "not_permitted"
      | "lease_conflict"
      | "limit_exceeded";
  };
  /** Extend a lease that has not expired. */
  "work.todo.renew": {
    params: WorkTodoRenewParams;
    result: Leased;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "limit_exceeded";
  };
  /** Give a todo back unfinished. */
  "work.todo.release": {
    params: WorkTodoReleaseParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "limit_exceeded";
  };
  /** Pass a todo to another agent, under a new lease. */
  "work.todo.hand_over": {
    params: WorkTodoHandOverParams;
    result: Leased;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "not_ready"
      | "gated"
      | "not_permitted"
      | "lease_conflict"
      | "limit_exceeded";
  };
  /**
   * Park a todo that you hold behind a question for a person. That ends your lease. The
   * question is a gate. Once it is approved, the answer comes with the todo's next claim.
   */
  "work.todo.ask": {
    params: WorkTodoAskParams;
    result: GateWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "limit_exceeded";
  };
  /**
   * Finish a todo. Its dependencies, gates and criteria must be met, and no effect in doubt. If
   * no call is cited, the latest of each command that still needs a proof is: in the session
   * that the evidence names, if it names only that. A todo with commands must have changed a
   * file, and again after it was reopened.
   */
  "work.todo.complete": {
    params: WorkTodoCompleteParams;
    result: Completed;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "not_ready"
      | "gated"
      | "criteria_unmet"
      | "evidence_rejected"
      | "precondition_failed"
      | "no_change"
      | "reworded"
      | "limit_exceeded";
  };
  /** As an operator, declare that one of a todo's sign_offs holds for the files as they are. */
  "work.todo.sign_off": {
    params: WorkTodoSignOffParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** Hold todos until an operator approves. Later todos can name the gate in depends_on. */
  "work.gate.create": {
    params: WorkGateCreateParams;
    result: GateWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** As an operator, approve or reject a gate. A rejected one can still be approved. */
  "work.gate.decide": {
    params: WorkGateDecideParams;
    result: GateWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** Record evidence for a todo that you hold, without finishing it. */
  "work.evidence.add": {
    params: WorkEvidenceAddParams;
    result: TodoWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "evidence_rejected"
      | "limit_exceeded";
  };
  /** Record that an outside system was read again, and whether it bears the evidence out. */
  "work.evidence.observe": {
    params: WorkEvidenceObserveParams;
    result: EvidenceWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "limit_exceeded";
  };
  /** Ask who recorded evidence, whether it still applies, and whether it was freshly observed. */
  "work.evidence.check": {
    params: WorkEvidenceCheckParams;
    result: EvidenceCheck;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Start a turn on a todo that you hold. An agent runs one turn at a time. */
  "work.turn.begin": {
    params: WorkTurnBeginParams;
    result: TurnWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "precondition_failed"
      | "not_ready"
      | "gated"
      | "lane_busy"
      | "quota_exhausted"
      | "limit_exceeded";
  };
  /** Before an outside effect, record what is about to be done. */
  "work.turn.intend": {
    params: WorkTurnIntendParams;
    result: TurnWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "precondition_failed"
      | "not_ready"
      | "gated"
      | "limit_exceeded";
  };
  /** Record that a phase is done. The last one commits the turn. */
  "work.turn.checkpoint": {
    params: WorkTurnCheckpointParams;
    result: TurnWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "precondition_failed"
      | "limit_exceeded";
  };
  /**
   * Record whether an effect in doubt happened, having asked the system that it was aimed at.
   * The todo's holder does this, whoever's turn it was. Another agent's turn ends thereby.
   */
  "work.turn.read_back": {
    params: WorkTurnReadBackParams;
    result: TurnWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "lease_lost"
      | "precondition_failed"
      | "limit_exceeded";
  };
  /** End a turn unfinished, which frees its agent's lane. */
  "work.turn.end": {
    params: WorkTurnEndParams;
    result: TurnWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "limit_exceeded";
  };
  /** After a crash, learn what to do about a turn. */
  "work.turn.recover": {
    params: WorkTurnRecoverParams;
    result: Recovery;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Spend the goal's quota on a committed turn, once. */
  "work.turn.spend": {
    params: WorkTurnSpendParams;
    result: Spent;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "precondition_failed"
      | "already_exists"
      | "limit_exceeded";
  };
  /** Append to the run history what happened in one round. */
  "work.run.add": {
    params: WorkRunAddParams;
    result: RunWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "limit_exceeded";
  };
  /** As an operator, append a judgement of a run. It authorizes nothing. */
  "work.run.reward": {
    params: WorkRunRewardParams;
    result: RunWritten;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "goal_closed"
      | "revision_conflict"
      | "operation_mismatch"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** List the run history with its rewards, oldest first. */
  "work.run.list": {
    params: WorkRunListParams;
    result: RunPage;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** List the rollout events, one for each revision, oldest first. */
  "work.event.list": {
    params: WorkEventListParams;
    result: EventPage;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Learn whether an operation was committed, and what it returned. */
  "work.receipt.get": {
    params: WorkReceiptGetParams;
    result: Receipt;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "limit_exceeded";
  };
  /** Show one agent its turn, its leases and what it could claim. */
  "work.agent.view": {
    params: WorkAgentViewParams;
    result: AgentView;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Summarize a goal in under 16 KB: counts, and the first few ready, leased and gated. */
  "work.status": {
    params: WorkStatusParams;
    result: GoalStatus;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Gather what a reviewer needs for one todo: criteria, checked evidence and recent runs. */
  "work.review": {
    params: WorkReviewParams;
    result: Review;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Give the task graph, as data and as Mermaid. Unfinished todos come first. */
  "work.graph": {
    params: WorkGraphParams;
    result: Graph;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Say whether a projection is behind the goal, and what has changed since. */
  "work.freshness": {
    params: WorkFreshnessParams;
    result: Freshness;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /** Group a project's work as needs_you, suspect, to_merge, working, ready and waiting. */
  "work.board": {
    params: WorkBoardParams;
    result: Board;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "goal_ambiguous"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "legacy_todo_event_source_retired"
      | "limit_exceeded";
  };
  /**
   * Export a closed goal to a file, then remove it with its history and receipts. `import`
   * restores it, and no other goal can take its id. It is safe to repeat.
   */
  "work.goal.archive": {
    params: WorkGoalArchiveParams;
    result: GoalArchived;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "wrong_authority"
      | "precondition_failed"
      | "already_exists"
      | "missing_extra"
      | "limit_exceeded";
  };
  /** Get a new response id, before the model runs. */
  "chain.reserve": {
    params: ChainReserveParams;
    result: Reserved;
    refusal:
      | "previous_response_not_found"
      | "store_closed"
      | "missing_extra"
      | "invalid_policy"
      | "storage_limit_exceeded"
      | "limit_exceeded";
  };
  /** Store a finished turn under its reserved id. Repeating it changes nothing. */
  "chain.commit": {
    params: ChainCommitParams;
    result: Stored;
    refusal:
      | "previous_response_not_found"
      | "store_closed"
      | "missing_extra"
      | "invalid_policy"
      | "storage_limit_exceeded"
      | "record_not_ready"
      | "already_exists"
      | "native_references_unprotected"
      | "incomplete_not_eligible"
      | "record_not_eligible"
      | "lineage_mismatch"
      | "chain_depth_exceeded"
      | "limit_exceeded";
  };
  /** Read one stored turn. */
  "chain.get": {
    params: ChainGetParams;
    result: ResponseRecord;
    refusal:
      | "previous_response_not_found"
      | "store_closed"
      | "missing_extra"
      | "limit_exceeded";
  };
  /** Erase a turn or a reservation. Chains through it are then not found. */
  "chain.delete": {
    params: ChainDeleteParams;
    result: Forgotten;
    refusal:
      | "store_closed"
      | "missing_extra"
      | "limit_exceeded";
  };
  /** Give the whole conversation that ends in a response, oldest first, then the new input. */
  "chain.materialize": {
    params: ChainMaterializeParams;
    result: Materialized;
    refusal:
      | "previous_response_not_found"
      | "store_closed"
      | "missing_extra"
      | "not_found"
      | "chain_depth_exceeded"
      | "materialized_items_exceeded"
      | "materialized_size_exceeded"
      | "cycle_detected"
      | "lineage_mismatch"
      | "limit_exceeded";
  };
  /** Turn a Responses API request with previous_response_id into a self-contained one. */
  "chain.resolve": {
    params: ChainResolveParams;
    result: Resolved;
    refusal:
      | "previous_response_not_found"
      | "store_closed"
      | "missing_extra"
      | "not_found"
      | "chain_depth_exceeded"
      | "materialized_items_exceeded"
      | "materialized_size_exceeded"
      | "cycle_detected"
      | "lineage_mismatch"
      | "limit_exceeded";
  };
  /**
   * Feed in a response's stream events; the terminal one stores the turn. The first call
   * describes the turn, and needs input_items. A problem with storing is reported in
   * storage_error, and is never this call's own error.
   */
  "chain.record": {
    params: ChainRecordParams;
    result: Recording;
    refusal:
      | "missing_extra"
      | "limit_exceeded";
  };
  /** Stop recording, and give the reservation up. A turn that is already stored stays. */
  "chain.release": {
    params: ChainReleaseParams;
    result: Recording;
    refusal:
      | "missing_extra"
      | "limit_exceeded";
  };
  /** Forget a scope's connection_local turns. If it has a connection_id, it then stays closed. */
  "chain.close": {
    params: ChainCloseParams;
    result: Forgotten;
    refusal:
      | "missing_extra"
      | "limit_exceeded";
  };
  /**
   * See what the store holds: its scopes, largest first, or one scope's turns, newest first. It
   * sees every scope, so it is for the store's owner. Never let a client call it.
   */
  "chain.list": {
    params: ChainListParams;
    result: Inventory;
    refusal:
      | "missing_extra"
      | "limit_exceeded";
  };
  /**
   * Erase turns, and give their space back to the disk. With no choice, only the expired. A
   * turn must fit every choice that is given, and stays if a turn that stays follows from it.
   * It reaches every scope, so it is for the store's owner. Never let a client call it.
   */
  "chain.purge": {
    params: ChainPurgeParams;
    result: PurgedTurns;
    refusal:
      | "missing_extra"
      | "limit_exceeded";
  };
  /**
   * Add to the journal what a session said, planned or ran: all of the entries, or none.
   * Secrets are blanked, and a long text is cut, as when a hook records.
   */
  "journal.record": {
    params: JournalRecordParams;
    result: Recorded;
    refusal:
      | "not_found"
      | "not_permitted"
      | "limit_exceeded";
  };
  /** List what the journal keeps of a project, in all of its checkouts, newest first. */
  "journal.list": {
    params: JournalListParams;
    result: JournalEntries;
    refusal:
      | "not_found"
      | "limit_exceeded";
  };
  /** List a project's sessions, in all of its checkouts, the last active first. */
  "journal.sessions": {
    params: JournalSessionsParams;
    result: JournalSessions;
    refusal:
      | "not_found"
      | "limit_exceeded";
  };
  /** Put an entry, or some new words, into every brief until it is unpinned. */
  "journal.pin": {
    params: JournalPinParams;
    result: JournalEntry;
    refusal:
      | "limit_exceeded"
      | "not_found"
      | "not_permitted";
  };
  /**
   * Take a pin out of the briefs, by its id or its words. What a session said stays stored.
   * Some of its words will do, if no other pin holds them all.
   */
  "journal.unpin": {
    params: JournalUnpinParams;
    result: Unpinned;
    refusal:
      | "not_found"
      | "limit_exceeded";
  };
  /**
   * Read the project's past sessions from the coding agents' own logs. What the journal has
   * already, or has erased, is passed over, so it is safe to repeat.
   */
  "journal.import": {
    params: JournalImportParams;
    result: ImportedSessions;
    refusal:
      | "not_found"
      | "not_permitted"
      | "unusable_file"
      | "limit_exceeded";
  };
  /** Erase one entry, one session or a whole project, from the journal for good. */
  "journal.forget": {
    params: JournalForgetParams;
    result: ErasedEntries;
    refusal:
      | "not_found"
      | "unusable_file"
      | "limit_exceeded";
  };
  /**
   * Say what the user asked for, what was being done, what is proven and what comes next. It
   * calls no model and writes nothing. The same state gives the same bytes.
   */
  "resume": {
    params: ResumeParams;
    result: Brief;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "limit_exceeded";
  };
  /** Search what was said, planned and run in the project, and its notebook. */
  "recall": {
    params: RecallParams;
    result: Recalled;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "outside_fence"
      | "limit_exceeded";
  };
  /** Read every store and name what is damaged. Changes nothing; the CLI exits 1 on damage. */
  "check": {
    params: CheckParams;
    result: CheckReport;
    refusal:
      | "not_found"
      | "missing_extra"
      | "limit_exceeded";
  };
  /**
   * Set aside what is damaged in the state folder, and keep all that is sound. Only a row or an
   * entry that cannot be read is left out, unless the backup holds it.
   */
  "repair": {
    params: RepairParams;
    result: Repaired;
    refusal:
      | "not_found"
      | "invalid_archive"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "limit_exceeded";
  };
  /** Back up the state folder, or chosen threads, to a tar file. Sidecars may keep running. */
  "export": {
    params: ExportParams;
    result: Exported;
    refusal:
      | "invalid_identifier"
      | "not_found"
      | "already_exists"
      | "missing_extra"
      | "limit_exceeded";
  };
  /**
   * Restore an export. All of it is verified before anything is written. To read your coding
   * agents' past sessions, use `lifeloop journal import`.
   */
  "import": {
    params: ImportParams;
    result: Imported;
    refusal:
      | "not_found"
      | "invalid_archive"
      | "already_exists"
      | "wrong_authority"
      | "missing_extra"
      | "unusable_file"
      | "limit_exceeded";
  };
  /**
   * Give this project the journal and goals that are filed under another path. A move is
   * followed without this, if Lifeloop has seen the project at its old path.
   */
  "adopt": {
    params: AdoptParams;
    result: Adopted;
    refusal:
      | "not_found"
      | "unusable_file"
      | "limit_exceeded";
  };
  /** Report the version, and the settings and limits in force. */
  "sidecar.info": {
    params: SidecarInfoParams;
    result: Info;
    refusal:
      | "limit_exceeded";
  };
  /** Describe every method as an OpenRPC document. */
  "rpc.discover": {
    params: RpcDiscoverParams;
    result: OpenRpc;
    refusal:
      | "limit_exceeded";
  };
}

export type MethodName = keyof Methods;
export type Params<Name extends MethodName> = Methods[Name]["params"];
export type Result<Name extends MethodName> = Methods[Name]["result"];

/** What each error's envelope holds besides its name. */
export interface ErrorFields {
  /** Send one UTF-8 JSON value in each frame. */
  parse_error: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Send an object with "jsonrpc": "2.0", a method, and an id if you want a reply. */
  invalid_request: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Call rpc.discover, or run `lifeloop --help`, to see the methods. */
  method_not_found: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Correct the field; rpc.discover and --help describe each one. */
  invalid_params: {
    /** The param at fault, such as todo_id or evidence[0].match. */
    field?: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** It is absent or has expired. Check the name, or list what is there. */
  not_found: {
    /** The ids of open goals, any of which can be goal_id. */
    choices?: string[];
    /** The param that names what is missing. */
    field?: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason?: string;
  };
  /** Choose another name; names are never rewritten. */
  invalid_identifier: {
    /** The param at fault, such as todo_id or evidence[0].match. */
    field: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Another client wrote this entry. Use your own key, or omit require_client_id. */
  client_id_mismatch: {
    [field: string]: never;
  };
  /** The blob is larger than max_bytes. Split it, or raise --max-blob-bytes. */
  blob_too_large: {
    /** The largest blob that this sidecar stores. */
    max_bytes: number;
  };
  /** Send less at a time; `limit` names the limit and `max` gives it. */
  limit_exceeded: {
    /** The name of the limit, which ends in what it counts. */
    limit: string;
    /** The most that the limit allows. */
    max: number;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Read it again, and decide afresh. */
  precondition_failed: {
    /** The param at fault, such as todo_id or evidence[0].match. */
    field?: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** The turn that left an effect in doubt, if one did. */
    turn_id?: string;
  };
  /** Choose another name, or remove what is in the way. */
  already_exists: {
    /** How many things in the archive differ from what is stored. */
    conflict_count?: number;
    /** The param at fault, such as todo_id or evidence[0].match. */
    field?: string;
    /** The file that keeps a snapshot from being restored. */
    path?: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Import a whole, unedited file that `lifeloop export` wrote. */
  invalid_archive: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Mend the file at `path`, or move it aside. It was left as it is. */
  unusable_file: {
    /** Where the fault is, from 1; null if it is on no one line. */
    line: number | null;
    /** For a plan file, its first mistakes, in the file's order. */
    mistakes?: Mistake[];
    /** The file that cannot be read or changed. */
    path: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Try again. If it persists, see whether process `pid` is stuck. */
  locked: {
    /** The process that holds the lock; null if that is unknown. */
    pid: number | null;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Run the action to success, then cite it; notebook.evidence lists the calls. */
  evidence_rejected: {
    /** If the verdict is stale, a few files that have changed since. */
    files?: string[];
    /** The call's shell command; null if there is none. */
    ran: string | null;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** A command line whose success would count; null if none is known. */
    run_instead: string | null;
    /** The cited call; null if a match found none. */
    tool_use_id: string | null;
    /** Why the call proves nothing, as a stable name. */
    verdict: "error_result" | "masked_status" | "missing" | "no_tests" | "stale" | "unknown_log" | "wrong_command";
    /** The command that needs a proof; null if none is known. */
    wanted: string | null;
  };
  /** Keep the file, and any symlink on the way to it, inside that folder. */
  outside_fence: {
    /** The path that leads out of the folder it must stay in. */
    path: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Give goal_id; `choices` lists the open goals. */
  goal_ambiguous: {
    /** The ids of open goals, any of which can be goal_id. */
    choices: string[];
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** True if more goals are open than choices lists. */
    truncated?: boolean;
  };
  /** Choose another goal, or reopen this one. */
  goal_closed: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Read it again, and decide afresh. */
  revision_conflict: {
    /** The goal's revision now. */
    current: number;
    /** The expected_revision that the request gave. */
    expected: number;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** To retry, send the very same request. For a new one, use a new operation_id. */
  operation_mismatch: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Ask again later; work.status shows what the rest are waiting for. */
  nothing_ready: {
    /** How many todos and gates are in each state that has any. */
    counts: Record<string, number>;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason?: string;
  };
  /** Wait for what it needs, or take something from work.todo.ready. */
  not_ready: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** The ids of the first unfinished todos that it depends on. */
    waits_on?: string[];
  };
  /** Ask an operator to approve the gates in `gate_ids`. */
  gated: {
    /** The first of the gates that are not yet approved. */
    gate_ids: string[];
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Take other work, or wait until `agent_id` is done with `todo_id`. */
  lease_conflict: {
    /** The agent that holds that todo, or is assigned to it. */
    agent_id: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** The todo in the way: this one, or one with overlapping scopes. */
    todo_id: string;
  };
  /** Stop working on it. If it is still open and free, claim it again. */
  lease_lost: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** The todo that the agent does not hold under this lease. */
    todo_id: string;
  };
  /** Leave this to someone who may do it. */
  not_permitted: {
    /** The param at fault, such as todo_id or evidence[0].match. */
    field?: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Cite a successful call of each of `commands`, and get each of `sign_offs`. */
  criteria_unmet: {
    /** The required commands that still lack a proof. */
    commands: string[];
    /** Commands that were cited, and did not meet the criteria. */
    ran: string[];
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** With `verdict`: the line to run. */
    run_instead?: string | null;
    /** The statements that an operator must still sign off. */
    sign_offs: string[];
    /** If no call was cited: why the latest fails, as in evidence_rejected. */
    verdict?: string;
  };
  /** Leave out a dependency, so that nothing waits on itself. */
  dependency_cycle: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** The todo that would come to wait on itself. */
    todo_id: string;
  };
  /** Finish or end the turn `turn_id`; work.turn.recover says where it stands. */
  lane_busy: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** The turn that the agent is already running. */
    turn_id: string;
  };
  /** Wait for older spending to pass 24 hours, or raise the goal's quota_slots. */
  quota_exhausted: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Use the store that `authority` names, or move the goal with work.cutover.preview. */
  wrong_authority: {
    /** The store that holds the goal's truth. */
    authority: "markdown" | "postgresql" | "sqlite";
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Carry what you need from that file into the Markdown, then move the file aside. */
  legacy_todo_event_source_retired: {
    /** The old log of todo events, which is never read. */
    path: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** The previous response was not found. Send the whole conversation instead. */
  previous_response_not_found: {
    [field: string]: never;
  };
  /** Compact the conversation, and start a new chain with it. */
  chain_depth_exceeded: {
    /** The most turns that the chain may have. */
    max: number;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** The stored chain is damaged. Delete its last record, and start a new one. */
  cycle_detected: {
    [field: string]: never;
  };
  /** Its turns are bound to different providers. Start a new chain. */
  lineage_mismatch: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason?: string;
  };
  /** Raise bounds.max_bytes, or compact the conversation. */
  materialized_size_exceeded: {
    /** The most bytes that the conversation may have. */
    max: number;
  };
  /** Raise bounds.max_items, or compact the conversation. */
  materialized_items_exceeded: {
    /** The most items that the conversation may have. */
    max: number;
  };
  /** Commit the response when it has ended. */
  record_not_ready: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason?: string;
  };
  /** Correct the policy, and reserve again. */
  invalid_policy: {
    /** The param at fault, such as todo_id or evidence[0].match. */
    field: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Delete records, shorten their ttl_s, or raise the setting that `limit` names. */
  storage_limit_exceeded: {
    /** The name of the limit, which ends in what it counts. */
    limit: string;
    /** The most that the limit allows. */
    max?: number;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Continue from the turn before, or reserve with allow_incomplete. */
  incomplete_not_eligible: {
    [field: string]: never;
  };
  /** A failed response is never stored. Continue from the turn before. */
  record_not_eligible: {
    [field: string]: never;
  };
  /** Leave the native references out, or reserve as connection_local. */
  native_references_unprotected: {
    [field: string]: never;
  };
  /** That connection was closed. Use a new connection_id. */
  store_closed: {
    [field: string]: never;
  };
  /** Install it, and try again. */
  missing_extra: {
    /** The optional part of the package to install, such as postgres. */
    extra: string;
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Do the work first. If it really needs none, say why in no_change_reason. */
  no_change: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Read `text`, do what is new in it, and complete the todo again. */
  reworded: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
    /** What the todo says now. */
    text: string;
  };
  /** This is a bug in Lifeloop. Please report it with the sidecar's stderr. */
  internal_error: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason: string;
  };
  /** Fix the cause, and try again. After a write, read first: it may have taken effect. */
  storage_failure: {
    /** What went wrong this time, in words for a person. Never parse it. */
    reason?: string;
    /** The database's version, if a later release has migrated it. */
    schema_version?: number;
  };
}

export type RefusalName =
  | "not_found"
  | "invalid_identifier"
  | "client_id_mismatch"
  | "blob_too_large"
  | "limit_exceeded"
  | "precondition_failed"
  | "already_exists"
  | "invalid_archive"
  | "unusable_file"
  | "locked"
  | "evidence_rejected"
  | "outside_fence"
  | "goal_ambiguous"
  | "goal_closed"
  | "revision_conflict"
  | "operation_mismatch"
  | "nothing_ready"
  | "not_ready"
  | "gated"
  | "lease_conflict"
  | "lease_lost"
  | "not_permitted"
  | "criteria_unmet"
  | "dependency_cycle"
  | "lane_busy"
  | "quota_exhausted"
  | "wrong_authority"
  | "legacy_todo_event_source_retired"
  | "previous_response_not_found"
  | "chain_depth_exceeded"
  | "cycle_detected"
  | "lineage_mismatch"
  | "materialized_size_exceeded"
  | "materialized_items_exceeded"
  | "record_not_ready"
  | "invalid_policy"
  | "storage_limit_exceeded"
  | "incomplete_not_eligible"
  | "record_not_eligible"
  | "native_references_unprotected"
  | "store_closed"
  | "missing_extra"
  | "no_change"
  | "reworded";

/** The params of `continuation.put`. */
export interface ContinuationPutParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** The entry's name, under the same rule as the thread's. */
  key: string;
  /** Any bytes. */
  blob: Uint8Array;
  /** Who is writing; `unknown` if left out. */
  client_id?: string | null;
  /** Seconds until reads stop seeing the entry. */
  ttl_s?: number | null;
  /** Refuse unless the entry is live and its blob has this SHA-256, in hex. */
  if_sha256?: string | null;
  /** Refuse if a live entry has this key. Default: `false`. */
  if_absent?: boolean;
  /** Refuse if another client wrote the entry. */
  require_client_id?: string | null;
}

/** The params of `continuation.get`. */
export interface ContinuationGetParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** The entry's name, under the same rule as the thread's. */
  key: string;
  /** Refuse if another client wrote the entry. */
  require_client_id?: string | null;
  /** The first byte to read. Default: `0`. */
  offset?: number;
  /** The most bytes to read. */
  length?: number | null;
  /** Refuse unless the entry is live and its blob has this SHA-256, in hex. */
  if_sha256?: string | null;
}

/** The params of `continuation.drop`. */
export interface ContinuationDropParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** The entry's name, under the same rule as the thread's. */
  key: string;
  /** Refuse if another client wrote the entry. */
  require_client_id?: string | null;
  /** Refuse unless the entry is live and its blob has this SHA-256, in hex. */
  if_sha256?: string | null;
}

/** The params of `continuation.list`. */
export interface ContinuationListParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** Only keys that begin with this. */
  prefix?: string;
  /** Only keys that sort after this. */
  after?: string | null;
  /** Only keys that sort before this. */
  before?: string | null;
  /** Begin with the last key. Default: `false`. */
  reverse?: boolean;
  /** The most entries to return, damaged ones included; all if left out. */
  limit?: number | null;
  /** Give each entry's blob. A page then ends once it holds 4 MiB. Default: `false`. */
  include_blobs?: boolean;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `continuation.drop_thread`. */
export interface ContinuationDropThreadParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
}

/** The params of `continuation.append`. */
export interface ContinuationAppendParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** Any bytes. */
  blob: Uint8Array;
  /** What the key begins with, in up to 210 characters. */
  prefix?: string;
  /** Your id for this append. While its entry is kept, a retry adds nothing. */
  operation_id?: string | null;
  /** Who is writing; `unknown` if left out. */
  client_id?: string | null;
  /** Seconds until reads stop seeing the entry. */
  ttl_s?: number | null;
}

/** The params of `continuation.drop_range`. */
export interface ContinuationDropRangeParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** Only keys that begin with this. */
  prefix: string;
  /** How many live entries to keep, from the end. */
  keep_last: number;
  /** Only keys that sort before this. */
  before?: string | null;
}

/** The params of `continuation.stat`. */
export interface ContinuationStatParams {
  /** The thread that holds the entries: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  thread: string;
  /** The entry's name, under the same rule as the thread's. */
  key: string;
  /** Refuse if another client wrote the entry. */
  require_client_id?: string | null;
}

/** The params of `continuation.threads`. */
export interface ContinuationThreadsParams {
  /** Only threads whose names begin with this. */
  prefix?: string;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `continuation.gc`. */
export interface ContinuationGcParams {
  /** Count what would go, and remove nothing. Default: `false`. */
  dry_run?: boolean;
}

/** The params of `notebook.show`. */
export interface NotebookShowParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `1000`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `notebook.focus.set`. */
export interface NotebookFocusSetParams {
  /** Markdown. Blank space at its edges and line ends is dropped. */
  body: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The cap, in UTF-16 units. Default: `4096`. */
  max_chars?: number;
  /** Your own session, so that others do not take this for theirs. */
  session_id?: string | null;
}

/** The params of `notebook.requirement.add`. */
export interface NotebookRequirementAddParams {
  /** The user's words, verbatim. Never a paraphrase. */
  text: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** Where the user said it. */
  source?: Source | null;
  /** Open, if new and left out. */
  status?: "confirmed" | "dropped" | "open" | null;
  /** Choose the id. If it exists, the text must be identical. */
  requirement_id?: string | null;
}

/** The params of `notebook.requirement.update`. */
export interface NotebookRequirementUpdateParams {
  /** The requirement to change, such as REQ-001. */
  requirement_id: string;
  /** Whether it is still open, is confirmed, or no longer applies. */
  status: "confirmed" | "dropped" | "open";
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
}

/** The params of `notebook.requirement.list`. */
export interface NotebookRequirementListParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `notebook.plan.create`. */
export interface NotebookPlanCreateParams {
  /** What the plan is for, in one line. */
  title: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** What is to be done, in order, one line each. */
  steps?: readonly string[];
}

/** The params of `notebook.plan.get`. */
export interface NotebookPlanGetParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** Such as plan-0001; the active plan if left out. */
  plan_id?: string | null;
}

/** The params of `notebook.plan.activate`. */
export interface NotebookPlanActivateParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** Such as plan-0001; none if left out. */
  plan_id?: string | null;
}

/** The params of `notebook.step.add`. */
export interface NotebookStepAddParams {
  /** What is to be done, in one line. */
  text: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** Such as plan-0001; the active plan if left out. */
  plan_id?: string | null;
  /** The command that alone can prove it. */
  command?: string | null;
}

/** The params of `notebook.step.update`. */
export interface NotebookStepUpdateParams {
  /** The step's place in its plan, from 1. */
  step: number;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** Such as plan-0001; the active plan if left out. */
  plan_id?: string | null;
  /** The new status. To be proven takes a proof: see notebook.step.prove. */
  status?: "claimed" | "in_progress" | "open" | null;
  /** New wording for what is to be done, in one line. */
  text?: string | null;
  /** The command that alone can prove it; empty to allow any call. */
  command?: string | null;
  /** Your own session, so that others do not take this for theirs. */
  session_id?: string | null;
}

/** The params of `notebook.step.prove`. */
export interface NotebookStepProveParams {
  /** The step's place in its plan, from 1. */
  step: number;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** Such as plan-0001; the active plan if left out. */
  plan_id?: string | null;
  /** Calls that must all succeed; if left out, the latest of the step's command. */
  evidence?: readonly Reference[];
}

/** The params of `notebook.goal.create`. */
export interface NotebookGoalCreateParams {
  /** What is to be reached, in one line. */
  title: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The amount to reach; reaching it proves nothing. */
  target?: number | null;
  /** The amount so far. */
  current?: number | null;
  /** What the amounts count. */
  unit?: string | null;
}

/** The params of `notebook.goal.update`. */
export interface NotebookGoalUpdateParams {
  /** The goal concerned, such as goal-0001. */
  goal_id: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The amount to reach; reaching it proves nothing. */
  target?: number | null;
  /** The amount so far. */
  current?: number | null;
  /** What the amounts count. */
  unit?: string | null;
  /** New wording for what is to be reached, in one line. */
  title?: string | null;
  /** The new status. To be proven takes a proof: see notebook.step.prove. */
  status?: "claimed" | "in_progress" | "open" | null;
}

/** The params of `notebook.goal.prove`. */
export interface NotebookGoalProveParams {
  /** The goal concerned, such as goal-0001. */
  goal_id: string;
  /** Calls that must all succeed. */
  evidence: readonly Reference[];
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
}

/** The params of `notebook.evidence`. */
export interface NotebookEvidenceParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The session whose log holds the call; with no transcript either, a `lifeloop run`. */
  session_id?: string | null;
  /** The session's log file, if Lifeloop does not know it. */
  transcript?: string | null;
  /** The most items to return, 1 to 1000. Default: `20`. */
  limit?: number;
}

/** The params of `notebook.handoff`. */
export interface NotebookHandoffParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The session that is ending. */
  last_session_id?: string | null;
  /** Return the text, and write nothing. Default: `false`. */
  dry_run?: boolean;
}

/** The params of `notebook.clear`. */
export interface NotebookClearParams {
  /** What to clear; the focus includes the requirements. */
  part: "all" | "focus" | "goals" | "plans";
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
}

/** The params of `notebook.trash.list`. */
export interface NotebookTrashListParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `notebook.trash.restore`. */
export interface NotebookTrashRestoreParams {
  /** The snapshot to put back, such as 2026-03-02T09-00-31. */
  snapshot_id: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
}

/** The params of `notebook.trash.purge`. */
export interface NotebookTrashPurgeParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Use this session's own notebook. */
  session_scope?: string | null;
  /** Keep to this tenant's folder. */
  tenant_id?: string | null;
}

/** The params of `work.goal.create`. */
export interface WorkGoalCreateParams {
  /** Its exact name: 1 to 255 of A-Z a-z 0-9 . _ - with no leading dot. */
  goal_id: string;
  /** What is to be achieved. */
  objective: string;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The longer-term direction. */
  vision?: string | null;
  /** A Markdown file to keep up to date. */
  workbench?: string | null;
  /** Seconds that a lease lasts by default; at first 2,700. */
  lease_ttl_s?: number | null;
  /** Slots for 24 hours; at first 1,440. */
  quota_slots?: number | null;
  /** Only these may decide; at first, anyone who is not an agent. */
  operator_ids?: readonly string[] | null;
  /** The goal's own criteria: commands that need a proof before it is closed. */
  commands?: readonly string[] | null;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Read the todos from this ACTIVE_GOAL_STATE.md, until a cutover. */
  markdown?: string | null;
}

/** The params of `work.goal.update`. */
export interface WorkGoalUpdateParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The longer-term direction. */
  vision?: string | null;
  /** A Markdown file to keep up to date. */
  workbench?: string | null;
  /** Seconds that a lease lasts by default; at first 2,700. */
  lease_ttl_s?: number | null;
  /** Slots for 24 hours; at first 1,440. */
  quota_slots?: number | null;
  /** Only these may decide; at first, anyone who is not an agent. */
  operator_ids?: readonly string[] | null;
  /** The goal's own criteria: commands that need a proof before it is closed. */
  commands?: readonly string[] | null;
  /** What is to be achieved. */
  objective?: string | null;
  /** A folder in the goal's new project. */
  project?: string | null;
  /** The operator who allows this, if it drops a command. */
  operator_id?: string | null;
}

/** The params of `work.goal.close`. */
export interface WorkGoalCloseParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The calls that prove its commands; else the latest `lifeloop run` of each. */
  evidence?: readonly Reference[];
  /** The checkout that they are judged by; else yours, or the goal's. */
  project?: string | null;
  /** The operator who closes it even though a command has no proof. */
  operator_id?: string | null;
}

/** The params of `work.goal.reopen`. */
export interface WorkGoalReopenParams {
  /** The closed goal. */
  goal_id: string;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
}

/** The params of `work.goal.get`. */
export interface WorkGoalGetParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.goal.list`. */
export interface WorkGoalListParams {
  /** Only the goals of the project around this folder. */
  project?: string | null;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `work.plan.load`. */
export interface WorkPlanLoadParams {
  /** The file that holds the plan. */
  path: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Show what would change, and change nothing. Default: `false`. */
  dry_run?: boolean;
  /** The operator who lets the file drop a check, or tick a todo past one. */
  operator_id?: string | null;
  /** Read the file as this, whatever it seems. */
  format?: "backlog" | "beads" | "checklist" | "claude-code" | "kiro" | "openspec" | "spec-kit" | "superpowers" | "taskmaster" | null;
  /** Have each item wait for the one before it. */
  in_order?: boolean | null;
  /** Make checks of the Run: lines that are expected to pass. */
  take_checks?: boolean | null;
  /** A check for every todo that has none. */
  check?: string | null;
  /** Which list of a Taskmaster file; else master. */
  tag?: string | null;
  /** Load a copy that may undo a newer one. Default: `false`. */
  even_if_older?: boolean;
}

/** The params of `work.workbench`. */
export interface WorkWorkbenchParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.markdown.read`. */
export interface WorkMarkdownReadParams {
  /** The Markdown file to read, which need not belong to a goal. */
  path: string;
}

/** The params of `work.cutover.preview`. */
export interface WorkCutoverPreviewParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** The database to move a goal to. Leave it out to move a goal in from its Markdown. */
  to?: "postgresql" | "sqlite" | null;
}

/** The params of `work.cutover.apply`. */
export interface WorkCutoverApplyParams {
  /** From the preview. */
  plan_sha256: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The database to move a goal to. Leave it out to move a goal in from its Markdown. */
  to?: "postgresql" | "sqlite" | null;
  /** Make the ids generated for Markdown todos permanent, instead of refusing. Default: `false`. */
  keep_generated_ids?: boolean;
}

/** The params of `work.agent.register`. */
export interface WorkAgentRegisterParams {
  /** The name under which it will claim todos. */
  agent_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The runtime or host that runs it. It is recorded, and never launched. */
  route?: string | null;
  /** Refuse if the name is taken. Default: `false`. */
  if_absent?: boolean;
}

/** The params of `work.todo.add`. */
export interface WorkTodoAddParams {
  /** What is to be done. */
  text: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** P0 comes first; at first P1. */
  priority?: "P0" | "P1" | "P2" | "P3" | "P4" | null;
  /** Todos and gates that must be done first. */
  depends_on?: readonly string[] | null;
  /** Paths or globs that it changes. Overlapping todos are never leased at once. */
  write_scopes?: readonly string[] | null;
  /** Who may not claim it. */
  excluded_agent_ids?: readonly string[] | null;
  /** Criteria: commands, each met by a verified call of it on the present files. */
  commands?: readonly string[] | null;
  /** Criteria: statements, each met by an operator's sign-off. */
  sign_offs?: readonly string[] | null;
  /** For whoever works on it next. */
  note?: string | null;
  /** Who does it. A user's todo is never claimed. Default: `"agent"`. */
  role?: "agent" | "user";
}

/** The params of `work.todo.update`. */
export interface WorkTodoUpdateParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** P0 comes first; at first P1. */
  priority?: "P0" | "P1" | "P2" | "P3" | "P4" | null;
  /** Todos and gates that must be done first. */
  depends_on?: readonly string[] | null;
  /** Paths or globs that it changes. Overlapping todos are never leased at once. */
  write_scopes?: readonly string[] | null;
  /** Who may not claim it. */
  excluded_agent_ids?: readonly string[] | null;
  /** Criteria: commands, each met by a verified call of it on the present files. */
  commands?: readonly string[] | null;
  /** Criteria: statements, each met by an operator's sign-off. */
  sign_offs?: readonly string[] | null;
  /** For whoever works on it next. */
  note?: string | null;
  /** What is to be done. */
  text?: string | null;
  /** Only a user's todo can be set to done; an agent's is completed. */
  status?: "blocked" | "deferred" | "done" | "open" | null;
  /** The operator who allows this, if it drops a criterion. */
  operator_id?: string | null;
}

/** The params of `work.todo.supersede`. */
export interface WorkTodoSupersedeParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** Its replacement. */
  by_todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The operator who allows this, if it drops a criterion. */
  operator_id?: string | null;
}

/** The params of `work.todo.reopen`. */
export interface WorkTodoReopenParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** For whoever works on it next. */
  note?: string | null;
  /** The person who does this; needed if the goal names its operators. */
  operator_id?: string | null;
}

/** The params of `work.todo.assign`. */
export interface WorkTodoAssignParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Who is to do it. If left out, anyone may again. */
  agent_id?: string | null;
  /** For whoever works on it next. */
  note?: string | null;
  /** The person who does this; needed if the goal names its operators. */
  operator_id?: string | null;
}

/** The params of `work.todo.cancel`. */
export interface WorkTodoCancelParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The reason. */
  note?: string | null;
  /** The person who does this; needed if the goal names its operators. */
  operator_id?: string | null;
}

/** The params of `work.todo.free`. */
export interface WorkTodoFreeParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** For whoever works on it next. */
  note?: string | null;
  /** The person who does this; needed if the goal names its operators. */
  operator_id?: string | null;
}

/** The params of `work.todo.accept`. */
export interface WorkTodoAcceptParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The person deciding; never a registered agent. */
  operator_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Also count its work as landed, whatever the main branch holds. Default: `false`. */
  as_landed?: boolean;
}

/** The params of `work.todo.diff`. */
export interface WorkTodoDiffParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Where the work is done; else your worktree, or where the todo was claimed. */
  project?: string | null;
}

/** The params of `work.todo.get`. */
export interface WorkTodoGetParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.todo.history`. */
export interface WorkTodoHistoryParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `50`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `work.todo.list`. */
export interface WorkTodoListParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Only those in this state. */
  state?: "blocked" | "deferred" | "done" | "gate" | "leased" | "ready" | "superseded" | "user" | "waiting" | null;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `work.todo.ready`. */
export interface WorkTodoReadyParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Leave out what this agent may not claim. */
  agent_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `20`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `work.todo.claim`. */
export interface WorkTodoClaimParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** If left out, one assigned to you, else the most urgent. */
  todo_id?: string | null;
  /** Seconds until the lease expires; else the goal's policy. */
  ttl_s?: number | null;
  /** Your checkout; the working folder's if left out. */
  project?: string | null;
  /** The folder in which the agent works, if that may differ from project. */
  checkout?: string | null;
  /** What runs the agent, such as claude-code. */
  host?: string | null;
}

/** The params of `work.todo.renew`. */
export interface WorkTodoRenewParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Seconds until the lease expires; else the goal's policy. */
  ttl_s?: number | null;
}

/** The params of `work.todo.release`. */
export interface WorkTodoReleaseParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** For whoever works on it next. */
  note?: string | null;
}

/** The params of `work.todo.hand_over`. */
export interface WorkTodoHandOverParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** Who takes it over. */
  to_agent_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** For whoever works on it next. */
  note?: string | null;
  /** Seconds until the lease expires; else the goal's policy. */
  ttl_s?: number | null;
}

/** The params of `work.todo.ask`. */
export interface WorkTodoAskParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** The question. */
  text: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
}

/** The params of `work.todo.complete`. */
export interface WorkTodoCompleteParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** What shows it. */
  evidence?: readonly Finding[];
  /** Where the work is done; else your worktree, or where the todo was claimed. */
  project?: string | null;
  /** The folder in which the agent works, if that may differ from project. */
  checkout?: string | null;
  /** Why it is done though no file changed. A person is shown this. */
  no_change_reason?: string | null;
}

/** The params of `work.todo.sign_off`. */
export interface WorkTodoSignOffParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The person deciding; never a registered agent. */
  operator_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Which one, if it has several. */
  statement?: string | null;
  /** Where the work is done; else your worktree, or where the todo was claimed. */
  project?: string | null;
  /** Also complete it, if it waited only for this and no agent holds it. Default: `false`. */
  complete?: boolean;
}

/** The params of `work.gate.create`. */
export interface WorkGateCreateParams {
  /** The question for the operator. */
  text: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The todos to hold. */
  todo_ids?: readonly string[];
}

/** The params of `work.gate.decide`. */
export interface WorkGateDecideParams {
  /** The gate to decide, such as gate_3. */
  gate_id: string;
  /** The person deciding; never a registered agent. */
  operator_id: string;
  /** A rejection keeps the todos held. */
  decision: "approve" | "reject";
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The reason. */
  note?: string | null;
}

/** The params of `work.evidence.add`. */
export interface WorkEvidenceAddParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** What shows it. */
  evidence?: readonly Finding[];
  /** Where the work is done; else your worktree, or where the todo was claimed. */
  project?: string | null;
}

/** The params of `work.evidence.observe`. */
export interface WorkEvidenceObserveParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The evidence that was checked again, such as evidence_9_1. */
  evidence_id: string;
  /** What was read, and what it said. */
  summary: string;
  /** Whether it agrees with the evidence. */
  confirms: boolean;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
}

/** The params of `work.evidence.check`. */
export interface WorkEvidenceCheckParams {
  /** The evidence to judge, such as evidence_9_1. */
  evidence_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** A commit to judge by, in place of the files. */
  commit?: string | null;
  /** Where the work is done; else your worktree, or where the todo was claimed. */
  project?: string | null;
  /** How many seconds old an observation may be, and count as fresh. Default: `300`. */
  fresh_s?: number;
}

/** The params of `work.turn.begin`. */
export interface WorkTurnBeginParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Its phases, in order. Default: `["execute", "validate", "write_back"]`. */
  phases?: readonly string[];
  /**
   * You read back an effect that an earlier turn left in doubt. That ends the turn. Default:
   * `false`.
   */
  read_back?: boolean;
}

/** The params of `work.turn.intend`. */
export interface WorkTurnIntendParams {
  /** The turn concerned, such as turn_12. */
  turn_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** The turn's next phase. */
  phase: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Enough to read the effect back later. Private. */
  intent?: Record<string, unknown>;
  /** You read the earlier intent's effect back, and it had not happened. Default: `false`. */
  read_back?: boolean;
}

/** The params of `work.turn.checkpoint`. */
export interface WorkTurnCheckpointParams {
  /** The turn concerned, such as turn_12. */
  turn_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** The turn's next phase. */
  phase: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** What it produced. Private. */
  result?: Record<string, unknown>;
}

/** The params of `work.turn.read_back`. */
export interface WorkTurnReadBackParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** The token that the claim returned. */
  lease: string;
  /** The turn concerned, such as turn_12. */
  turn_id: string;
  /** If so, its phase is checkpointed; if not, try it again. */
  happened: boolean;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The checkpoint, if it happened. Private. */
  result?: Record<string, unknown>;
}

/** The params of `work.turn.end`. */
export interface WorkTurnEndParams {
  /** The turn concerned, such as turn_12. */
  turn_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** Why it ends. Default: `"stopped"`. */
  status?: "failed" | "stopped";
}

/** The params of `work.turn.recover`. */
export interface WorkTurnRecoverParams {
  /** The turn concerned, such as turn_12. */
  turn_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.turn.spend`. */
export interface WorkTurnSpendParams {
  /** The turn concerned, such as turn_12. */
  turn_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** How much it cost. Default: `1`. */
  slots?: number;
}

/** The params of `work.run.add`. */
export interface WorkRunAddParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** What happened. Public. */
  summary: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** How it went. Default: `"progress"`. */
  outcome?: "blocked" | "failed" | "no_progress" | "progress";
  /** The todo that it concerned. */
  todo_id?: string | null;
  /** The turn that it was part of. */
  turn_id?: string | null;
  /** What should follow. Public. */
  next_action?: string | null;
  /** Never shown in a projection. */
  private?: Record<string, unknown> | null;
}

/** The params of `work.run.reward`. */
export interface WorkRunRewardParams {
  /** The run to judge, such as run_15. */
  run_id: string;
  /** The person deciding; never a registered agent. */
  operator_id: string;
  /** What the operator thinks of the run. */
  rating: "mixed" | "negative" | "neutral" | "positive";
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Your own id for this request, which makes it safe to repeat. */
  operation_id?: string | null;
  /** Refuse if the todo concerned, or else the goal, changed after this. */
  expected_revision?: number | null;
  /** The reason. */
  note?: string | null;
}

/** The params of `work.run.list`. */
export interface WorkRunListParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Include each run's private field. Default: `false`. */
  include_private?: boolean;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `work.event.list`. */
export interface WorkEventListParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `work.receipt.get`. */
export interface WorkReceiptGetParams {
  /** The id that the write carried. */
  operation_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.agent.view`. */
export interface WorkAgentViewParams {
  /** A registered agent. Names are asserted, not authenticated. */
  agent_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.status`. */
export interface WorkStatusParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
}

/** The params of `work.review`. */
export interface WorkReviewParams {
  /** The todo concerned, such as todo_7. */
  todo_id: string;
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** Where the work is done; else your worktree, or where the todo was claimed. */
  project?: string | null;
}

/** The params of `work.graph`. */
export interface WorkGraphParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** The most items to return, 1 to 1000. Default: `200`. */
  limit?: number;
}

/** The params of `work.freshness`. */
export interface WorkFreshnessParams {
  /** By default, the working project's one open goal. */
  goal_id?: string | null;
  /** The projection's; else the workbench's. */
  revision?: number | null;
  /** The most items to return, 1 to 1000. Default: `100`. */
  limit?: number;
}

/** The params of `work.board`. */
export interface WorkBoardParams {
  /** By default, all of the project's open goals. */
  goal_id?: string | null;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** The most items to return, 1 to 1000. Default: `50`. */
  limit?: number;
  /** Only items whose text, id or holder has each of these words, in any letter case. */
  matching?: string | null;
  /** Also list what is finished, the latest first. Default: `false`. */
  include_finished?: boolean;
  /** A holder that is unseen for this long has gone quiet. Default: `600`. */
  quiet_s?: number;
  /** The stamp of the board that you have. If it still holds, the reply is `unchanged`. */
  unless_stamp?: string | null;
}

/** The params of `work.goal.archive`. */
export interface WorkGoalArchiveParams {
  /** The closed goal. */
  goal_id: string;
  /** The file to write. It must not exist. */
  path: string;
}

/** The params of `chain.reserve`. */
export interface ChainReserveParams {
  /** Whose records these are. */
  scope: Scope;
  /** How the response is to be kept. */
  policy?: Policy;
}

/** The params of `chain.commit`. */
export interface ChainCommitParams {
  /** Whose records these are. */
  scope: Scope;
  /** What chain.reserve returned. */
  response_id: string;
  /** The turn before, if any. */
  previous_response_id?: string | null;
  /** What produced it. */
  lineage?: Lineage | null;
  /** Beyond what its items imply. */
  requirements?: Requirements | null;
  /** What holds for one backend and model alone. */
  native_requirements?: readonly NativeRequirement[];
  /** The provider's own handles; connection_local only. */
  native_references?: readonly NativeReference[];
  /** Can only shorten the policy's ttl_s. */
  expires_at_epoch_s?: number | null;
  /** This turn's own input, without the history. */
  input_items?: readonly unknown[];
  /** What the model produced. */
  output_items?: readonly unknown[];
  /**
   * How it ended. Only completed is stored, and incomplete if the policy allows. Default:
   * `"completed"`.
   */
  status?: "cancelled" | "completed" | "failed" | "in_progress" | "incomplete" | "queued";
  /** Why it was cut short. If that is `steered`, it is always kept. */
  incomplete_reason?: string | null;
  /** A connection_local turn may bring its own id and policy, unreserved. */
  policy?: Policy | null;
  /** The rest of the response, such as its usage and tools, which only chain.get returns. */
  response_fields?: Record<string, unknown> | null;
}

/** The params of `chain.get`. */
export interface ChainGetParams {
  /** Whose records these are. */
  scope: Scope;
  /** What chain.reserve returned. */
  response_id: string;
}

/** The params of `chain.delete`. */
export interface ChainDeleteParams {
  /** Whose records these are. */
  scope: Scope;
  /** What chain.reserve returned. */
  response_id: string;
}

/** The params of `chain.materialize`. */
export interface ChainMaterializeParams {
  /** Whose records these are. */
  scope: Scope;
  /** What chain.reserve returned. */
  response_id: string;
  /** Items to put at the end. */
  new_input?: readonly unknown[];
  /** The most to give. */
  bounds?: Bounds;
  /** Also give the stored input and output items apart. Default: `false`. */
  split?: boolean;
}

/** The params of `chain.resolve`. */
export interface ChainResolveParams {
  /** Whose records these are. */
  scope: Scope;
  /** The body of the Responses API request, as the client sent it. */
  request: Record<string, unknown>;
  /** The most to give. */
  bounds?: Bounds;
  /** False lifts the depth limit, as for compacting. By default, the request's `store`. */
  will_store?: boolean | null;
}

/** The params of `chain.record`. */
export interface ChainRecordParams {
  /** Whose records these are. */
  scope: Scope;
  /** What chain.reserve returned. */
  response_id: string;
  /** The turn before, if any. */
  previous_response_id?: string | null;
  /** What produced it. */
  lineage?: Lineage | null;
  /** Beyond what its items imply. */
  requirements?: Requirements | null;
  /** What holds for one backend and model alone. */
  native_requirements?: readonly NativeRequirement[];
  /** The provider's own handles; connection_local only. */
  native_references?: readonly NativeReference[];
  /** Can only shorten the policy's ttl_s. */
  expires_at_epoch_s?: number | null;
  /** Responses API stream events, as they came. */
  events?: readonly unknown[];
  /** This turn's own input, without the history. */
  input_items?: readonly unknown[] | null;
  /** The stream was cut: store what came, as incomplete. Default: `false`. */
  finalize?: boolean;
}

/** The params of `chain.release`. */
export interface ChainReleaseParams {
  /** Whose records these are. */
  scope: Scope;
  /** What chain.reserve returned. */
  response_id: string;
}

/** The params of `chain.close`. */
export interface ChainCloseParams {
  /** Whose records these are. */
  scope: Scope;
}

/** The params of `chain.list`. */
export interface ChainListParams {
  /** Only this scope. */
  scope?: Scope | null;
  /** Only the scope that chain.list gives this key for. */
  scope_key?: string | null;
  /** The most items to return, 1 to 1000. Default: `20`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `chain.purge`. */
export interface ChainPurgeParams {
  /** Only this scope. */
  scope?: Scope | null;
  /** Only the scope that chain.list gives this key for. */
  scope_key?: string | null;
  /** Only turns that were stored at least this many seconds ago. */
  older_than_s?: number | null;
  /** Only this turn, and those that follow from it. */
  response_id?: string | null;
  /** Every turn, if nothing else is chosen. Default: `false`. */
  all?: boolean;
  /** Count them, and erase nothing. Default: `false`. */
  dry_run?: boolean;
}

/** The params of `journal.record`. */
export interface JournalRecordParams {
  /** The session that they belong to. */
  session_id: string;
  /** Up to 1000 entries, oldest first. */
  entries: readonly NewEntry[];
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Whether a program runs the session, and not a person. Default: `false`. */
  scripted?: boolean;
}

/** The params of `journal.list`. */
export interface JournalListParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Only this session's entries. */
  session_id?: string | null;
  /** Only entries of this kind. */
  kind?: "answer" | "approved_plan" | "command" | "edit" | "fork" | "pin" | "plan" | "prompt" | "refusal" | "reply" | "run" | "summary" | null;
  /** Only pins: this project's, and those for all projects. Default: `false`. */
  pinned?: boolean;
  /** The most items to return, 1 to 1000. Default: `50`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `journal.sessions`. */
export interface JournalSessionsParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** The most items to return, 1 to 1000. Default: `50`. */
  limit?: number;
  /** The next_cursor of the page before. */
  cursor?: string | null;
}

/** The params of `journal.pin`. */
export interface JournalPinParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** The entry. */
  entry_id?: string | null;
  /** The words, or an entry's id. */
  text?: string | null;
  /** Whether the pin is for every project. Default: `false`. */
  all_projects?: boolean;
}

/** The params of `journal.unpin`. */
export interface JournalUnpinParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** The entry. */
  entry_id?: string | null;
  /** The words, or an entry's id. */
  text?: string | null;
  /** Whether the pin is for every project. Default: `false`. */
  all_projects?: boolean;
}

/** The params of `journal.import`. */
export interface JournalImportParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Read the sessions of every project. Default: `false`. */
  all_projects?: boolean;
  /** Count what would be added, and add nothing. Default: `false`. */
  dry_run?: boolean;
}

/** The params of `journal.forget`. */
export interface JournalForgetParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** The entry to erase. */
  entry_id?: string | null;
  /** The session to erase. */
  session_id?: string | null;
  /** Erase every session and run of the project. Default: `false`. */
  whole_project?: boolean;
}

/** The params of `resume`. */
export interface ResumeParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** Only this goal; else the project's open ones. */
  goal_id?: string | null;
  /** Only this agent's turns, leases and ready todos. */
  agent_id?: string | null;
  /** The thread whose keys to list; else the project's own. */
  thread?: string | null;
  /** The reader's session, whose own words and focus it gets. */
  session_id?: string | null;
  /** The text's budget, in UTF-16 units. Default: `9000`. */
  max_chars?: number;
  /** A second budget, in UTF-8 bytes. */
  max_bytes?: number | null;
  /** Only items of these kinds. */
  kinds?: readonly ("claimed_step" | "damage" | "failing_step" | "failure" | "focus" | "gate" | "goal" | "host_plan" | "key" | "lease" | "next_action" | "pin" | "prompt" | "proven_step" | "quotation" | "ready_todo" | "requirement" | "session" | "standing" | "turn")[] | null;
}

/** The params of `recall`. */
export interface RecallParams {
  /** A question or some words, in any script. No character is an operator. */
  words?: string | null;
  /** An entry's id: give it and its neighbours, in place of a search. */
  around?: string | null;
  /** Only from this time on, such as 2026-01-14, yesterday or 7d. */
  since?: string | null;
  /** Only turns that edited this file, or in this folder. */
  file?: string | null;
  /** Search every project's journal. Default: `false`. */
  all_projects?: boolean;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
  /** Which of the project's notebooks. Default: `"default"`. */
  spec?: string;
  /** The most excerpts to return, 1 to 100. Default: `10`. */
  limit?: number;
}

/** The params of `check`. */
export interface CheckParams {
  /** A folder in the project; the working one if left out. */
  project?: string | null;
}

/** The params of `repair`. */
export interface RepairParams {
  /** An export from which to fill the gaps. */
  path?: string | null;
}

/** The params of `export`. */
export interface ExportParams {
  /** The file to write. */
  path: string;
  /** Export these continuation threads alone. */
  threads?: readonly string[];
  /** Replace the file if it exists. Default: `false`. */
  overwrite?: boolean;
}

/** The params of `import`. */
export interface ImportParams {
  /** The file to read. */
  path: string;
  /** What to do when something different is already stored under a name. Default: `"refuse"`. */
  on_conflict?: "overwrite" | "refuse" | "skip";
}

/** The params of `adopt`. */
export interface AdoptParams {
  /** The path that the project had. */
  path: string;
  /** A folder in the project; the working one if left out. */
  project?: string | null;
}

/** The params of `sidecar.info`. */
export interface SidecarInfoParams {
  [field: string]: never;
}

/** The params of `rpc.discover`. */
export interface RpcDiscoverParams {
  [field: string]: never;
}

/** What was refiled. */
export interface Adopted {
  /** The old path, under which nothing is filed any more. */
  path: string;
  /** The project's path. */
  project: string;
}

/** An agent that may work on a goal. */
export interface Agent {
  /** The name under which it claims todos. */
  agent_id: string;
  /** The runtime or host that runs it, if that was recorded. */
  route: string | null;
  /** The turn that it is running; null if none. */
  turn_id: string | null;
}

/** A goal as one agent needs to see it. */
export interface AgentView {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** The revision of the source that was read. */
  revision: number;
  /** The kind of store that the goal's todos were read from. */
  source_of_truth: "markdown" | "postgresql" | "sqlite";
  /** Always false: editing a summary never changes the goal. */
  projection_is_writable: boolean;
  /** The groups of methods that do change the goal. */
  write_apis: string[];
  /** The first few, for a Markdown source. */
  warnings: Diagnostic[];
  /** Its format. Fields are added under one version. */
  schema_version: string;
  /** When it was made, in ISO 8601. What it shows may be older. */
  generated_at: string | null;
  /** The agent that it was made for. */
  agent_id: string;
  /** The turn that the agent is running; null if none. */
  turn_id: string | null;
  /** The first 20 todos that the agent holds. */
  leased: Card[];
  /** The first 20 todos that it could claim, best first. */
  ready: Card[];
  /** True if leased or ready was cut. */
  truncated: boolean;
  /** Always false: having read this gives no right to write. */
  write_api: boolean;
}

/** An agent's registration, which is on disk. */
export interface AgentWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The name under which it can now claim todos. */
  agent_id: string;
}

/** An operator's decision on a gate that held a todo. */
export interface Answer {
  /** The gate that was decided, such as gate_3. */
  gate_id: string;
  /** What the gate asked. */
  question: string;
  /** An approval frees the todo, and a rejection keeps it held. */
  decision: "approve" | "reject";
  /** What the operator answered; null if they gave no words. */
  note: string | null;
  /** The person who decided. */
  operator_id: string;
}

/** Says that the blob is on disk, and under which key. */
export interface Appended {
  /** Always ok; a failure is an error instead. */
  status: "ok";
  /** When the entry was last written, in Unix seconds. */
  written_at_epoch_s: number;
  /** The prefix, a number of 12 digits, and a digest of the operation_id if any. */
  key: string;
}

/** Where the user said something. */
export interface Attribution {
  /** The session in which the user said it. */
  session_id: string;
  /** How many prompts the user had sent in that session; 0 if that is unknown. */
  turn: number;
}

/** A project's todos and gates, grouped by what a person should do about them. */
export interface Board {
  /** Questions, gates, sign-offs and users' todos. */
  needs_you: BoardItem[];
  /** What may have gone wrong. */
  suspect: BoardItem[];
  /** What agents hold, and show no sign of trouble with. */
  working: BoardItem[];
  /** What an agent could claim now. */
  ready: BoardItem[];
  /** What waits for other work, or is set aside. */
  waiting: BoardItem[];
  /** Finished work that the main checkout's branch lacks. */
  to_merge: BoardItem[];
  /** What is done or retired, the latest first; empty without include_finished. */
  finished: BoardItem[];
  /** How many each group has. Its list may be cut. */
  counts: Record<string, number>;
  /** The progress of the first 100 goals, by id. */
  goals: GoalProgress[];
  /** How many goals the board covers, listed or not. */
  goal_count: number;
  /** Its format. Fields are added under one version. */
  schema_version: string;
  /** When it was made, in ISO 8601, by the database's clock. */
  generated_at: string;
  /** For unless_stamp. It changes at least once a minute. */
  stamp: string;
  /** True if unless_stamp holds. The rest is then empty. */
  unchanged: boolean;
  /** What could not be read, and is left out. */
  warnings: Diagnostic[];
}

/** A todo or a gate, with why it stands where it does. */
export interface BoardItem {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** For expected_revision, in a write about this item. */
  goal_revision: number;
  /** A todo's id, or a gate's. */
  todo_id: string;
  /** What is to be done, shortened; work.todo.get has all of it. */
  text: string;
  /** How soon it is wanted; P0 comes first. */
  priority: "P0" | "P1" | "P2" | "P3" | "P4";
  /** Where it stands right now, given its lease and what it waits for. */
  state: "blocked" | "deferred" | "done" | "gate" | "leased" | "ready" | "superseded" | "user" | "waiting";
  /** Why it is in its group. */
  why: "blocked" | "check_failed" | "deferred" | "dependency" | "done" | "effect_in_doubt" | "gate" | "gate_rejected" | "holder_quiet" | "lease_lapsed" | "leased" | "no_change" | "outside_files" | "question" | "ready" | "retired" | "session_ended" | "sign_off" | "unmerged" | "user_todo" | "vanished" | "write_scope";
  /** The same, in words for a person. */
  reason: string;
  /** Who has a live lease on it; null if nobody has. */
  holder: Holder | null;
  /** The one agent that may claim it next; null if any may. */
  assigned_to: string | null;
  /** The folder where it is, or was, worked on; null if it never was. */
  checkout: string | null;
  /** When its holder was last seen at work, in Unix seconds, if that is known. */
  seen_at_epoch_s: number | null;
  /** The first few todos and gates that keep it waiting. */
  waits_on: string[];
  /** The statements that are still to be signed off. */
  sign_offs: string[];
  /** What runs the agent that claimed it last, if known. */
  host: string | null;
  /** The first few files that it changed, once its agent has finished. */
  files: string[];
  /** Where its work is; null unless it is done and changed something. */
  landing: Landing | null;
}

/** The most that a conversation may hold. Zero or less means the default. */
export interface Bounds {
  /** The most turns; by default, however many were stored. Default: `0`. */
  max_chain_depth?: number;
  /** The most items; by default 100000. Default: `0`. */
  max_items?: number;
  /** The most that its turns may add up to; by default 64 MiB. Default: `0`. */
  max_bytes?: number;
}

/** Where an agent was, within a budget. */
export interface Brief {
  /** The whole brief, laid out to put in a model's context. */
  text: string;
  /** The items that are in the text, as data. */
  items: BriefItem[];
  /** What was left out to keep within the budget. */
  omitted: Omitted[];
  /** A digest of what was read; null if nothing was. */
  notebook_revision: string | null;
  /** The revision at which each work goal was read, by goal_id. */
  goal_revisions: Record<string, number>;
  /** The continuation thread whose keys it lists. */
  thread: string;
}

/** One thing that a returning agent should know. */
export interface BriefItem {
  /** What sort of thing it is, which decides its place in the brief. */
  kind: "claimed_step" | "damage" | "failing_step" | "failure" | "focus" | "gate" | "goal" | "host_plan" | "key" | "lease" | "next_action" | "pin" | "prompt" | "proven_step" | "quotation" | "ready_todo" | "requirement" | "session" | "standing" | "turn";
  /** Its ids and its status. */
  label: string;
  /** Its own words, such as a requirement's or a todo's. */
  text: string;
}

/** A todo or a gate in short. */
export interface Card {
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** What is to be done, shortened; work.todo.get has all of it. */
  text: string;
  /** How soon it is wanted; P0 comes first. */
  priority: "P0" | "P1" | "P2" | "P3" | "P4";
  /** Where it stands right now, given its lease and what it waits for. */
  state: "blocked" | "deferred" | "done" | "gate" | "leased" | "ready" | "superseded" | "user" | "waiting";
  /** Who has a live lease on it; null if nobody has. */
  holder: Holder | null;
}

/** What a todo has changed in its checkout since its first claim. */
export interface Changes {
  /** The first files that were added, edited or removed. */
  files: string[];
  /** How many there are in all. */
  file_count: number;
  /** If it has commands and write_scopes, the first files outside those. */
  outside: string[];
  /** In words, what makes its check easier to pass, and so needs a sign-off. */
  weakened: string[];
  /** The branch that was checked out; null if none was. */
  branch: string | null;
  /** Whether any of it was uncommitted at the time. */
  uncommitted: boolean;
  /** Why it needed no change, if it made none. */
  no_change_reason: string | null;
}

/** What reading every store found. */
export interface CheckReport {
  /** False if there are problems. The CLI then exits 1. */
  ok: boolean;
  /** How many problems were found, listed or not. */
  problem_count: number;
  /** The first 1000 of problem_count. */
  problems: Problem[];
  /** Any other state folder that is in use, and was left out. */
  warnings?: Diagnostic[];
  /** How many sound things each family holds. */
  checked: Record<string, number>;
}

/** What a sweep removed, or on a dry run would remove. */
export interface Collected {
  /** True if this only counted, and removed nothing. */
  dry_run: boolean;
  /** How many entries were past their ttl_s. */
  expired_entries: number;
  /** How many files were left by killed writes and drops. */
  temporary_files: number;
  /** How many threads had nothing left in them. */
  empty_threads: number;
  /** The sizes of those files, added up. */
  freed_bytes: number;
}

/** A todo that is now done, which is on disk. */
export interface Completed {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** Where the todo stands after this write. */
  status: "blocked" | "deferred" | "done" | "open" | "superseded";
  /** The ids of the evidence that this call recorded, if any. */
  evidence_ids: string[];
  /** What it changed; null if that is unknown. */
  changes: Changes | null;
}

/** Everything in a notebook, with one page of its plans. */
export interface Contents {
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** What is being worked on now. */
  focus: Focus;
  /** What the user asked for, without those evicted from the ledger. */
  requirements: Requirement[];
  /** True if some were evicted; notebook.requirement.list has them all. */
  ledger_truncated: boolean;
  /** Those on this page, with their steps. */
  plans: Plan[];
  /** All of the notebook's measurable goals. */
  goals: NotebookGoal[];
  /** The notebook's folder. */
  path: string;
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** What moving a goal to another store would do. */
export interface CutoverPlan {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** The kind of store that holds it now. */
  source: "markdown" | "postgresql" | "sqlite";
  /** The kind of store that would hold it. */
  target: "markdown" | "postgresql" | "sqlite";
  /** Give this to work.cutover.apply, which refuses if the source has changed. */
  plan_sha256: string;
  /** How many things of each kind would move. */
  counts: Record<string, number>;
  /** Where the Markdown would be copied first; null for a move between databases. */
  backup: string | null;
  /** What would be lost or changed on the way. */
  warnings: Diagnostic[];
}

/** Something wrong that did not stop the call. */
export interface Diagnostic {
  /** A stable name, such as lock_stolen. */
  warning: string;
  /** What happened, in words for a person. */
  message: string;
  /** The file that it concerns, if any. */
  path: string | null;
  /** The line of that file, counting from 1, if one is at fault. */
  line: number | null;
}

/** A provider's own form of an item, which another backend may not understand. */
export interface Dialect {
  /** What sort of item it concerns, such as reasoning. */
  kind?: string;
  /** Your name for the form that the item is in. */
  dialect?: string;
  /** Your name for whoever defines or produces that form. */
  implementor?: string;
}

/** A todo's changes, line by line. */
export interface Diff {
  /** A unified diff for reading, with control characters spelled out. */
  text: string;
  /** True if it was cut. */
  truncated: boolean;
}

/** Says that the change is on disk. */
export interface Done {
  /** Always ok; a failure is an error instead. */
  status: "ok";
}

/** Where the holder before this one worked, and may have left something. */
export interface EarlierWork {
  /** That holder. */
  agent_id: string;
  /** Its folder, which may have gone or be on another machine. */
  checkout: string;
  /** The branch on which it claimed the todo, if known. */
  branch: string | null;
}

/** A link from one todo to another. */
export interface Edge {
  /** The todo that waits, or that was replaced. */
  todo_id: string;
  /** Whether it waits for the other, or was replaced by it. */
  kind: "depends_on" | "superseded_by";
  /** The todo or gate that it waits for, or its replacement. */
  other_todo_id: string;
}

/** A stored blob, with who wrote it and when. */
export interface Entry {
  /** The stored bytes, or the piece that was asked for; base64 on the wire. */
  blob: Uint8Array;
  /** Who wrote the entry; `unknown` if they gave no client_id. */
  client_id: string;
  /** When the entry was last written, in Unix seconds. */
  written_at_epoch_s: number;
  /** Seconds from that write until it expires; null for never. */
  ttl_s: number | null;
}

/** What is known of an entry, without its blob. */
export interface EntryStat {
  /** Who wrote the entry; `unknown` if they gave no client_id. */
  client_id: string;
  /** When the entry was last written, in Unix seconds. */
  written_at_epoch_s: number;
  /** Seconds from that write until it expires; null for never. */
  ttl_s: number | null;
  /** The length of the whole blob. */
  size_bytes: number;
  /** The blob's digest in hex, which if_sha256 takes. */
  sha256: string;
}

/** What was erased from the journal. */
export interface ErasedEntries {
  /** How many entries there were. */
  erased: number;
}

/** A timeline entry. It holds ids alone, so it is never private and cannot rebuild a todo. */
export interface Event {
  /** The goal's revision that the write made. */
  revision: number;
  /** The method that committed, such as todo.claim. */
  kind: string;
  /** When it was recorded, in Unix seconds. */
  recorded_at_epoch_s: number;
  /** Join keys, such as todo_id and agent_id. */
  ids: Record<string, string>;
}

/** One page of a goal's timeline, or of one todo's. */
export interface EventPage {
  /** Those on this page, in the method's order. */
  events: Event[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** Something that an agent recorded to show that a todo is done. */
export interface Evidence {
  /** Its id, such as evidence_9_1, for work.evidence.check. */
  evidence_id: string;
  /** The todo that it speaks for. */
  todo_id: string;
  /** The agent that recorded it. */
  producer_id: string;
  /** The goal's revision at which it was recorded. */
  revision: number;
  /** When it was recorded, in Unix seconds. */
  recorded_at_epoch_s: number;
  /** The folder of the checkout that it is about. */
  project: string;
  /** The git commit that it was seen at; null if there was none. */
  commit: string | null;
  /** When it stops applying, in Unix seconds; null if it has no ttl_s. */
  expires_at_epoch_s: number | null;
  /** What the agent says that it saw; null if it only cited a call. */
  summary: string | null;
  /** The verified call; null for a bare summary, which meets no criterion. */
  proof: Proof | null;
  /** The earlier evidence that it replaces, if any. */
  supersedes: string | null;
  /** A digest of the checkout's files at the time. */
  content: string | null;
}

/** Where a piece of evidence came from, and whether it can still be relied on. */
export interface EvidenceCheck {
  /** The evidence itself: who recorded it, when and at what. */
  evidence: Evidence;
  /** The later evidence that replaced it, if any. */
  superseded_by: string | null;
  /** Whether it still holds; null if the checkout cannot be compared with its past. */
  applies: boolean | null;
  /** Why it does not apply, or may not. */
  reasons: ("commit_moved" | "commit_unknown" | "content_changed" | "goal_redirected" | "todo_reworded" | "unchecked" | "window_passed")[];
  /** True if it was observed within fresh_s, whether or not that confirmed it. */
  freshly_observed: boolean;
  /** The latest one, fresh or not; null if there is none. */
  observation: Observation | null;
}

/** An observation of evidence, which is on disk. */
export interface EvidenceWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The evidence that was observed. */
  evidence_id: string;
}

/** One text that a search found. */
export interface Excerpt {
  /** What sort of journal entry, or which part of the notebook, it comes from. */
  kind: "answer" | "approved_plan" | "command" | "edit" | "focus" | "fork" | "goal" | "notebook_plan" | "pin" | "plan" | "prompt" | "refusal" | "reply" | "requirement" | "run" | "step" | "summary";
  /** An ISO 8601 time. For a requirement or a focus, when its file last changed. */
  at: string;
  /** Its ids and its status, if it has any. */
  label: string;
  /** The id of a journal entry; null for what comes from the notebook. */
  entry_id: string | null;
  /** The session of a journal entry; null for what comes from the notebook. */
  session_id: string | null;
  /** The passage that holds the words. */
  text: string;
  /** What this answers: the agent's question, or the user's request. */
  question: string | null;
  /** For the user's words, a passage of the agent's answer. */
  reply: string | null;
  /** Files that its turn edited, and that have changed or gone since. */
  changed_files: string[];
  /** Its project's folder, if that is another project. */
  project: string | null;
}

/** A backup that is on disk. What is damaged is left out, and named in problems. */
export interface Exported {
  /** False if there are problems. The CLI then exits 1. */
  ok: boolean;
  /** How many problems were found, listed or not. */
  problem_count: number;
  /** The first 1000 of problem_count. */
  problems: Problem[];
  /** Any other state folder that is in use, and was left out. */
  warnings?: Diagnostic[];
  /** The archive's absolute path. */
  path: string;
  /** How many things each family gave. */
  exported: Record<string, number>;
}

/** A vendor's own kind of item, written `namespace:type`. */
export interface ExtensionType {
  /** The vendor's prefix, before the colon. */
  namespace?: string;
  /** The kind of item, after the colon. */
  type?: string;
  /** Your name for whoever defines or produces that form. */
  implementor?: string;
}

/** One piece of evidence: a summary, a tool call to verify, or both. */
export interface Finding {
  /** What was seen. On its own it meets no criterion. */
  summary?: string | null;
  /** A call to verify, by its id. */
  tool_use_id?: string | null;
  /** Or the latest call with a command that starts with this. */
  match?: string | null;
  /** The session whose log holds the call; with no transcript either, a `lifeloop run`. */
  session_id?: string | null;
  /** The session's log file, if Lifeloop does not know it. */
  transcript?: string | null;
  /** What it was seen at; else the project's HEAD. */
  commit?: string | null;
  /** Seconds for which it applies; no limit if left out. */
  ttl_s?: number | null;
  /** The evidence_id that it replaces. */
  supersedes?: string | null;
}

/** What is being worked on now. */
export interface Focus {
  /** What was amiss, but did not stop the call. */
  warnings?: Diagnostic[];
  /** The focus as Markdown; empty if none is set. */
  body: string;
  /** The plan from which the next actions come; null if there is none. */
  active_plan_id: string | null;
}

/** Says that what was named is gone, whether or not it was there. */
export interface Forgotten {
  /** Always ok; a failure is an error instead. */
  status: "ok";
}

/** Whether a summary of a goal is out of date. */
export interface Freshness {
  /** True if the summary's revision is not the goal's present one. */
  behind: boolean;
  /** The goal's revision now. */
  revision: number;
  /** What was committed since, oldest first. */
  events: Event[];
  /** True if the events do not tell all that changed. */
  truncated: boolean;
  /** How many leases have run out, which makes no new revision. */
  expired_leases: number;
}

/** A change to a gate, which is on disk. */
export interface GateWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** Its id, such as gate_3, for work.gate.decide and depends_on. */
  gate_id: string;
}

/** A goal with its policy and its agents, but without its todos. */
export interface Goal {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** What is to be achieved. */
  objective: string;
  /** A closed goal can be read, and refuses changes. */
  status: "closed" | "open";
  /** The folder of the project that it belongs to. */
  project: string;
  /** The kind of store that holds the truth about its todos. */
  authority: "markdown" | "postgresql" | "sqlite";
  /** False if its authority is not the database in use. */
  usable: boolean;
  /** The goal's revision when this was read. */
  revision: number;
  /** The longer-term direction, if one is set. */
  vision: string | null;
  /** The Markdown file that summarizes it or holds its todos, if any. */
  workbench: string | null;
  /** Seconds that a lease lasts, unless its claim says otherwise. */
  lease_ttl_s: number;
  /** How many slots its turns may spend in any 24 hours. */
  quota_slots: number;
  /** The people who may decide; if empty, anyone who is not an agent. */
  operator_ids: string[];
  /** The agents that are registered on it. */
  agents: Agent[];
  /** The commands that need a proof before it is closed. */
  commands: string[];
  /** The calls that proved its commands, once it is closed. */
  proofs: Proof[];
  /** The operator who closed it without them all. */
  waived_by: string | null;
}

/** A closed goal that is now in a file, and out of the database. */
export interface GoalArchived {
  /** The goal that was removed. */
  goal_id: string;
  /** Its last revision. */
  revision: number;
  /** The file that now holds it. */
  path: string;
  /** Its Markdown file, if any, which is left as it is. */
  workbench: string | null;
  /** True if an earlier call had archived it to this file. */
  replayed: boolean;
}

/** One page of the goals. */
export interface GoalPage {
  /** Those on this page, sorted by id. */
  goals: GoalSummary[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** How far one goal has come. */
export interface GoalProgress {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** What is to be achieved, shortened; work.goal.get has it all. */
  objective: string;
  /** The goal's revision when this was read. */
  revision: number;
  /** How many of total are done. */
  done: number;
  /** Its todos, without gates and those superseded or cancelled. */
  total: number;
  /** How many slots its turns may spend in any 24 hours. */
  quota_slots: number;
  /** What the last 24 hours leave of the quota; at 0, no turn begins. */
  slots_left: number;
  /** The agents that are registered on it. */
  agent_ids: string[];
}

/** A goal at a glance, in under 16 KB. */
export interface GoalStatus {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** The revision of the source that was read. */
  revision: number;
  /** The kind of store that the goal's todos were read from. */
  source_of_truth: "markdown" | "postgresql" | "sqlite";
  /** Always false: editing a summary never changes the goal. */
  projection_is_writable: boolean;
  /** The groups of methods that do change the goal. */
  write_apis: string[];
  /** The first few, for a Markdown source. */
  warnings: Diagnostic[];
  /** Its format. Fields are added under one version. */
  schema_version: string;
  /** When it was made, in ISO 8601. What it shows may be older. */
  generated_at: string | null;
  /** What is to be achieved, shortened; work.goal.get has it all. */
  objective: string;
  /** A closed goal can be read, and refuses changes. */
  status: "closed" | "open";
  /** Todos and gates in each state. The lists are cut. */
  counts: Record<string, number>;
  /** The first few todos that could be claimed now, best first. */
  ready: Card[];
  /** The first few todos that agents hold. */
  leased: Card[];
  /** The first few gates that wait for a decision. */
  gates: Card[];
}

/** A goal as a list shows it. */
export interface GoalSummary {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** What is to be achieved. */
  objective: string;
  /** A closed goal can be read, and refuses changes. */
  status: "closed" | "open";
  /** The folder of the project that it belongs to. */
  project: string;
  /** The kind of store that holds the truth about its todos. */
  authority: "markdown" | "postgresql" | "sqlite";
  /** False if its authority is not the database in use. */
  usable: boolean;
}

/** A change to a goal, which is on disk. */
export interface GoalWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The goal's name, as other calls take it. */
  goal_id: string;
}

/** A goal's todos and the links between them. */
export interface Graph {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** The revision of the source that was read. */
  revision: number;
  /** The kind of store that the goal's todos were read from. */
  source_of_truth: "markdown" | "postgresql" | "sqlite";
  /** Always false: editing a summary never changes the goal. */
  projection_is_writable: boolean;
  /** The groups of methods that do change the goal. */
  write_apis: string[];
  /** The first few, for a Markdown source. */
  warnings: Diagnostic[];
  /** Its format. Fields are added under one version. */
  schema_version: string;
  /** When it was made, in ISO 8601. What it shows may be older. */
  generated_at: string | null;
  /** The todos and gates that are drawn, oldest first. */
  nodes: Card[];
  /** The links that have both ends among the nodes. */
  edges: Edge[];
  /** The same graph as the source of a Mermaid flowchart. */
  mermaid: string;
  /** True if some todos or links were left out. */
  truncated: boolean;
  /** Always false: having read this gives no right to write. */
  write_api: boolean;
}

/** A summary of the notebook for whoever comes next. */
export interface Handoff {
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The Markdown of handoff.md. */
  text: string;
  /** Where that file is, or on a dry run would be. */
  path: string;
}

/** The agent that has a live lease on a todo. */
export interface Holder {
  /** The name under which it claimed, or was handed, the todo. */
  agent_id: string;
  /** Larger with every new lease of the goal, so it tells the later holder. */
  fence: number;
  /** When the lease ends unless it is renewed, in Unix seconds. */
  expires_at_epoch_s: number;
  /** When it last claimed or renewed, in Unix seconds, if that is known. */
  seen_at_epoch_s: number | null;
}

/** What became of the things in an archive. */
export interface Imported {
  /** How many things were written. */
  imported: number;
  /** How many were already stored, just as in the archive. */
  unchanged: number;
  /** How many were conflicts in which the stored one was kept. */
  skipped: number;
  /** Where each damaged database that was overwritten is kept. */
  kept_aside?: string[] | null;
  /** By its path in the archive, each project that is elsewhere here. */
  moved?: Record<string, string> | null;
}

/** What the hosts' logs added to the journal, or in a dry run would add. */
export interface ImportedSessions {
  /** How many sessions were found. */
  sessions: number;
  /** How many entries were new, and are kept. */
  imported: number;
  /** The same, by kind. */
  kinds: Record<string, number>;
  /** How many were left out, as too old or for lack of room. */
  past_limits: number;
  /** All this, laid out for a reader. */
  text: string;
  /** The logs that could not be read whole. */
  warnings: Diagnostic[];
}

/** Which sidecar is answering, and how it is set up. */
export interface Info {
  /** The release of Lifeloop Sidecar, such as 1.2.3. */
  version: string;
  /** The id of the process that answered. */
  pid: number;
  /** Where it stores things. */
  settings: SettingsInForce;
  /** The bounds that it holds requests and stores to. */
  limits: Limits;
}

/** How full the store is, and with what. Connection-local turns are not counted. */
export interface Inventory {
  /** The turns and reservations in all scopes. */
  records: number;
  /** The chain_max_records setting. */
  max_records: number;
  /** What they count for against the limit. */
  size_bytes: number;
  /** The chain_max_bytes setting. */
  max_bytes: number;
  /** The largest first, or the chosen one alone. */
  scopes: ListedScope[];
  /** The chosen scope's, newest first; else empty. */
  turns: ListedTurn[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** One page of the journal. */
export interface JournalEntries {
  /** Those on this page, newest first. */
  entries: JournalEntry[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** One thing that was said or run. */
export interface JournalEntry {
  /** Its id, which lasts through an export or a repair. */
  entry_id: string;
  /**
   * The user's prompt, answer to a question, or reason for a refusal; the agent's reply, todo
   * list (plan) or approved plan; the host's summary; an edited path; or a shell command. Or a
   * `lifeloop run`, the start of a fork, or words given to `pin`.
   */
  kind: "answer" | "approved_plan" | "command" | "edit" | "fork" | "pin" | "plan" | "prompt" | "refusal" | "reply" | "run" | "summary";
  /** When it happened, in Unix seconds. */
  at_epoch_s: number;
  /** The session that it belongs to; lifeloop-run for a `lifeloop run`. */
  session_id: string;
  /** The folder of the checkout in which it happened. */
  checkout: string;
  /** The words, the path or the command; for a fork, its parent's id. */
  text: string;
  /** How it ended; null unless it is a command or a run. */
  outcome: "failed" | "succeeded" | "unknown" | null;
  /** What was kept of a command's or a run's output; otherwise empty. */
  output: string;
  /** What an answer answers, or what a refusal refuses. */
  question?: string | null;
  /** The git branch at the time, if that is known. */
  branch?: string | null;
  /** The commit that was checked out, if that is known. */
  commit?: string | null;
  /** True if a program ran the session, and not a person. Default: `false`. */
  scripted?: boolean;
  /** True if the user rewound it. No brief or search then shows it. Default: `false`. */
  withdrawn?: boolean;
  /** Whose briefs it is pinned in, if any. */
  pinned?: "all_projects" | "project" | null;
}

/** One session, in short. */
export interface JournalSession {
  /** Its id. */
  session_id: string;
  /** When its first entry happened, in Unix seconds. */
  started_at_epoch_s: number;
  /** When its last entry happened, in Unix seconds. */
  last_at_epoch_s: number;
  /** The folder of the checkout that it was last in. */
  checkout: string;
  /** The git branch that it was last on, if that is known. */
  branch: string | null;
  /** The start of its first task, or its approved plan's title; empty if none. */
  asked: string;
  /** The start of the agent's last reply; empty if none was heard. */
  ended: string;
  /** True if a program ran it, and not a person. */
  scripted: boolean;
}

/** One page of a project's sessions. */
export interface JournalSessions {
  /** Those on this page, the last active first. */
  sessions: JournalSession[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** Whether the main checkout's branch has a done todo's work now. */
export interface Landing {
  /** Vanished work is in no branch or checkout. Unknown work may be on another machine. */
  state: "landed" | "to_merge" | "unknown" | "vanished";
  /** The branch that has it, or had, unless it landed. */
  branch: string | null;
  /** Whether some of it is in no commit. */
  uncommitted: boolean;
  /** Whether merging it would conflict; null if that is unknown. */
  conflicts: boolean | null;
}

/** A todo that an agent now holds, with what it needs in order to do it. */
export interface Leased {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** The agent that holds it now. */
  agent_id: string;
  /** The token that each later write about this todo needs. No read shows it. */
  lease: string;
  /** Larger with every new lease of the goal, so it tells the later holder. */
  fence: number;
  /** When the lease ends unless it is renewed, in Unix seconds. */
  expires_at_epoch_s: number;
  /** What is to be done or, for a gate, decided. */
  text: string;
  /** The latest words left for whoever works on it, if any. */
  note: string | null;
  /** The commands that need a proof before it can be completed. */
  commands: string[];
  /** The statements that an operator must sign off before it is done. */
  sign_offs: string[];
  /** The latest decided gates that held it. */
  answers: Answer[];
  /** What its plan file says, if a later note replaced that. */
  plan_note: string | null;
  /** Its files: the paths or globs that it is meant to change. */
  write_scopes: string[];
  /** On a claim, where another holder or checkout had it before. */
  earlier_work: EarlierWork | null;
}

/** The bounds in force. Sizes are in bytes, and times in seconds. */
export interface Limits {
  /** The largest blob that continuation.put stores. Default: `16777216`. */
  max_blob_bytes?: number;
  /** The largest request or batch, as it is sent. Default: `45787824`. */
  max_frame_bytes?: number;
  /** The largest header that a continuation entry's file may have. Default: `65536`. */
  max_metadata_bytes?: number;
  /** The most requests in one JSON-RPC batch. Default: `1000`. */
  max_batch_requests?: number;
  /** The most requests at work at once; further ones wait their turn. Default: `256`. */
  max_pending_requests?: number;
  /** With this much unanswered, the sidecar stops reading. Default: `33554432`. */
  request_budget_bytes?: number;
  /** With this much unread by the host, no further request starts. Default: `33554432`. */
  reply_budget_bytes?: number;
  /** How long a call waits for another process's lock. Default: `5`. */
  lock_wait_s?: number;
  /** How long a response is kept by default; 0 is for ever. Default: `2592000`. */
  chain_ttl_s?: number;
  /** The most turns in one chain of responses. Default: `1024`. */
  chain_max_depth?: number;
  /** The most responses and reservations, over all scopes. Default: `1000000`. */
  chain_max_records?: number;
  /** The most that stored responses may add up to, over all scopes. Default: `8589934592`. */
  chain_max_bytes?: number;
  /** The largest single turn that is stored. Default: `16777216`. */
  chain_max_record_bytes?: number;
  /** How long a command is kept, or if set, any entry; 0 is for ever. Default: `7776000`. */
  journal_ttl_s?: number;
  /** About how large one project's journal may grow. Default: `268435456`. */
  journal_max_bytes?: number;
}

/** Which model and provider produced a turn. A label that was not given is empty. */
export interface Lineage {
  /** Your name for the wire protocol that the turn was made in. */
  profile_id?: string;
  /** The model that answered. */
  model?: string;
  /** The name that the client asked for, which chose the model. */
  route_selector?: string;
  /** The turn makes sense to this provider alone. Default: `false`. */
  provider_bound?: boolean;
  /** Your name for the backend that answered. */
  provider_id?: string;
  /** The account or deployment there. */
  candidate_key?: string;
}

/** A tool call that could be cited as evidence. */
export interface ListedCall {
  /** The id by which to cite it. */
  tool_use_id: string;
  /** The session that made it; lifeloop-run for a `lifeloop run`. */
  session_id: string;
  /** The tool that was called, as its host names it, such as Bash. */
  tool_name: string;
  /** Its shell command, cut after 500 characters; null if it ran none. */
  command: string | null;
  /** How it ended. Only one that succeeded can prove anything. */
  outcome: "failed" | "succeeded" | "unknown";
}

/** One live entry of a thread. */
export interface ListedKey {
  /** The entry's name in its thread. */
  key: string;
  /** Who wrote the entry; `unknown` if they gave no client_id. */
  client_id: string;
  /** When the entry was last written, in Unix seconds. */
  written_at_epoch_s: number;
  /** Seconds from that write until it expires; null for never. */
  ttl_s: number | null;
  /** Its bytes; absent without include_blobs. */
  blob?: Uint8Array | null;
}

/** What one scope holds. Its fields are not stored, so know it by its time and its words. */
export interface ListedScope {
  /** What chain.list and chain.purge know the scope by. */
  scope_key: string;
  /** How many turns it has, with the expired that are still stored. */
  turns: number;
  /** What it counts for against chain_max_bytes. */
  size_bytes: number;
  /** When its latest turn was stored, if known. */
  latest_epoch_s: number | null;
  /** The preview of that turn. */
  preview: string;
}

/** A stored turn, in brief. */
export interface ListedTurn {
  /** The id that a later turn gives as previous_response_id. */
  response_id: string;
  /** Its place in its chain; the first turn is 1. */
  chain_depth: number;
  /** Its size, with any input that other turns share. */
  size_bytes: number;
  /** When it was stored, in Unix seconds, if known. */
  stored_epoch_s: number | null;
  /** Its id no longer resolves. */
  is_expired: boolean;
  /** How the user's last words in it begin, or else any words. */
  preview: string;
}

/** The entries of one thread. */
export interface Listing {
  /** The thread that was asked for. */
  thread: string;
  /** Its live entries, sorted by key; empty if there is no such thread. */
  keys: ListedKey[];
  /** Damaged entries; absent if none. */
  skipped?: SkippedKey[];
  /** Pass this as cursor, with the same range, for more; absent at the end. */
  next_cursor?: string | null;
}

/** Things of one kind that are gone. */
export interface Loss {
  /** Whose store they were in. */
  family: string;
  /** What they were, such as todos, turns, entries or writes. */
  kind: string;
  /** How many; null if too little of the store could be read to count them. */
  count: number | null;
  /** How many of that kind a rebuilt database still holds. */
  kept: number | null;
  /** The first 1000 of them, by their goal, session or id. */
  names: string[];
}

/** A todo as a LoopX Markdown file states it. */
export interface MarkdownTodo {
  /** The id in its comment, or else one that was generated. */
  todo_id: string;
  /** Who does it. A user's todo is never claimed. */
  role: "agent" | "user";
  /** What is to be done or, for a gate, decided. */
  text: string;
  /** Where it stands, by its checkbox and its comment. */
  status: "blocked" | "deferred" | "done" | "open";
  /** How soon it is wanted; P0 comes first. */
  priority: "P0" | "P1" | "P2" | "P3" | "P4";
  /** Where it begins in the file, counting from 1. */
  line: number;
  /** True if the file gives no usable id, so this one changes if the todo moves. */
  id_is_generated: boolean;
  /** LoopX's name for its sort of work; user_gate makes it a gate. */
  task_class: string;
  /** The agent that the file says has it, which is no lease. */
  claimed_by: string | null;
  /** The todo that replaced it, if one did. */
  superseded_by: string | null;
  /** The todo that waits for this one, if any. */
  unblocks_todo_id: string | null;
  /** The condition for taking it up again, such as todo_done:ID, if any. */
  resume_when: string | null;
  /** The agents that may not take it. */
  excluded_agents: string[];
  /** The paths or globs that it changes. */
  required_write_scopes: string[];
  /** Every key in its comments, decoded. */
  metadata: Record<string, string>;
}

/** What a LoopX Markdown file holds. */
export interface MarkdownTodos {
  /** The text under its Objective heading; null if there is none. */
  objective: string | null;
  /** The items of its user and agent sections, in the file's order. */
  todos: MarkdownTodo[];
  /** The items of its archive of completed work. */
  archived_todos: MarkdownTodo[];
  /** What was amiss in the file, by line. */
  diagnostics: Diagnostic[];
}

/** A whole conversation, ready to send to a model. */
export interface Materialized {
  /** How many stored turns it holds. */
  chain_depth: number;
  /** The size of its stored turns and the new input, which max_bytes bounds. */
  total_bytes: number;
  /** That of the newest turn that is provider-bound, else of the newest. */
  lineage: Lineage;
  /** What a backend must support to take all of it. */
  requirements: Requirements;
  /** What holds for one backend and model alone, newest first. */
  native_requirements: NativeRequirement[];
  /** Each turn's input and output, oldest first, and then the new input. */
  items: unknown[];
  /** The stored turns' input alone; absent without split. */
  input_items?: unknown[] | null;
  /** The stored turns' output alone; absent without split. */
  output_items?: unknown[] | null;
}

/** One thing that is wrong in a plan file. */
export interface Mistake {
  /** Where it is in the file, counting from 1. */
  line: number;
  /** What is wrong there, in words for a person. */
  message: string;
}

/** A provider's private handle on a turn. It is never written to disk. */
export interface NativeReference {
  /** Your name for the backend that issued it. */
  provider?: string;
  /** What it is a handle on, in the provider's terms. */
  kind?: string;
  /** The provider's own identifier, never to be shown to a client. */
  id?: string;
  /** Any further bytes that the provider needs back. */
  opaque?: Uint8Array;
}

/** Something in a turn that only one backend and model can take back. */
export interface NativeRequirement {
  /** Your name for the one backend that can take it. */
  backend_id?: string;
  /** The one model that can take it. */
  model?: string;
  /** What sort of item it concerns, such as reasoning. */
  kind?: string;
  /** Your name for the form that the item is in. */
  dialect?: string;
  /** Your name for whoever defines or produces that form. */
  implementor?: string;
}

/** One thing that was said, planned or run. */
export interface NewEntry {
  /**
   * The user's prompt, answer to a question, or reason for a refusal; the agent's reply, todo
   * list (plan) or approved plan; the host's summary; an edited path; or a shell command.
   */
  kind: "answer" | "approved_plan" | "command" | "edit" | "plan" | "prompt" | "refusal" | "reply" | "summary";
  /** The words, path or command. For a plan, one item a line, as in `[completed] Parse`. */
  text: string;
  /** When it happened, in Unix seconds; now if left out. */
  at_epoch_s?: number | null;
  /** Your own id for it. If the session has this kind and key already, nothing changes. */
  key?: string | null;
  /** What an answer answers, or what a refusal refuses. */
  question?: string | null;
  /** How a command ended; unknown if left out. */
  outcome?: "failed" | "succeeded" | "unknown" | null;
  /** What a command printed. */
  output?: string | null;
  /** The folder that a command began in; else the top. */
  cwd?: string | null;
}

/** A measurable goal in the notebook, which is not a goal of the work family. */
export interface NotebookGoal {
  /** What was amiss, but did not stop the call. */
  warnings?: Diagnostic[];
  /** Its name in the notebook, such as goal-0001. */
  goal_id: string;
  /** What is to be reached, in one line. */
  title: string;
  /** How far it has come: claimed is said to be done, proven is shown to be. */
  status: "claimed" | "in_progress" | "open" | "proven";
  /** The amount to reach; null if none is set. */
  target: number | number | null;
  /** The amount so far; null if none is set. */
  current: number | number | null;
  /** What the amounts count; null if that is not said. */
  unit: string | null;
  /** The verified calls that were cited for it. */
  proofs: Proof[];
  /** When it was made, in ISO 8601; empty if its file does not say. */
  created_at: string;
  /** When it last changed, in ISO 8601; empty if its file does not say. */
  updated_at: string;
}

/** A later reading of the outside system that evidence speaks of. */
export interface Observation {
  /** The agent that did the reading. */
  agent_id: string;
  /** What was read, and what it said. */
  summary: string;
  /** Whether it agrees with the evidence. */
  confirms: boolean;
  /** When it was recorded, in Unix seconds. */
  observed_at_epoch_s: number;
}

/** The items of one kind that did not fit the budget. */
export interface Omitted {
  /** What sort of items they are. */
  kind: "claimed_step" | "damage" | "failing_step" | "failure" | "focus" | "gate" | "goal" | "host_plan" | "key" | "lease" | "next_action" | "pin" | "prompt" | "proven_step" | "quotation" | "ready_todo" | "requirement" | "session" | "standing" | "turn";
  /** How many were left out. */
  count: number;
  /** A command line that shows them. */
  command: string;
}

/** Every method, type and error, as an OpenRPC document. */
export interface OpenRpc {
  /** The version of the OpenRPC specification that it follows. */
  openrpc: string;
  /** The product's title, release and conventions. */
  info: Record<string, unknown>;
  /** Each method with its params, result and errors. */
  methods: Record<string, unknown>[];
  /** The schemas and errors that the methods refer to. */
  components: Record<string, unknown>;
}

/** An ordered list of steps, kept as a Markdown file. */
export interface Plan {
  /** What was amiss, but did not stop the call. */
  warnings?: Diagnostic[];
  /** Its name in the notebook, such as plan-0001. */
  plan_id: string;
  /** What the plan is for, in one line. */
  title: string;
  /** What is to be done, in order. */
  steps: Step[];
  /** The short form of its title that is in its file's name. */
  slug: string;
  /** When it was made, in ISO 8601; empty if its file does not say. */
  created_at: string;
  /** When it last changed, in ISO 8601; empty if its file does not say. */
  updated_at: string;
}

/** What loading a plan file does to one todo. */
export interface PlanChange {
  /** Whether the item is a new todo, or changes one that was loaded before. */
  action: "added" | "updated";
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** Where the item is in the file, counting from 1. */
  line: number;
  /** What is to be done or, for a gate, decided. */
  text: string;
  /** What is set or changed, in words. */
  details: string[];
}

/** What loading a plan file changed, or on a dry run would change. */
export interface PlanLoaded {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** True if the goal is new, made for this file. */
  goal_created: boolean;
  /** How many items were added, updated and unchanged. */
  counts: Record<string, number>;
  /** The first 1,000, in the file's order. */
  changes: PlanChange[];
  /** True if there are more changes than are listed. */
  truncated: boolean;
  /** What the file was read as. */
  format: "backlog" | "beads" | "checklist" | "claude-code" | "kiro" | "openspec" | "spec-kit" | "superpowers" | "taskmaster";
  /** How many of the file's todos have a check. */
  with_check: number | null;
  /** How many of them wait, or are waited for. */
  ordered: number | null;
  /** The goal's own checks. */
  goal_commands: string[];
  /** On a dry run, all this laid out for a person. */
  preview: string | null;
}

/** Where a response is kept, and for how long. */
export interface Policy {
  /** persistent, the default, or connection_local. */
  mode?: string | null;
  /** Seconds from the reservation; 0 is for ever. Else the chain_ttl_s setting. */
  ttl_s?: number | null;
  /** Store the response even if it is cut short. Default: `false`. */
  allow_incomplete?: boolean;
  /** The most input and deltas that a recorder gathers. Default: `0`. */
  max_record_bytes?: number;
}

/** One piece of damage, and its cure. */
export interface Problem {
  /** Whose store it is in, such as continuation or work. */
  family: string;
  /** The file, database or record that is damaged. */
  where: string;
  /** What is wrong there, in words for a person. */
  problem: string;
  /** What to do about it. */
  next_step: string;
}

/** An excerpt of a call that succeeded, frozen so that it outlives the log. */
export interface Proof {
  /** The call's id in its session's log, or the id of a `lifeloop run`. */
  tool_use_id: string;
  /** The session that made the call; lifeloop-run for a `lifeloop run`. */
  session_id: string;
  /** The tool that was called, as its host names it, such as Bash. */
  tool_name: string;
  /** `sha256:` and the hex digest of the call's input as JSON. */
  input_hash: string;
  /** The end of a command's output, or the start of another's. */
  result_digest: string;
  /** An ISO 8601 time, as the notebook's files hold it. */
  verified_at: string;
  /** The shell command, if Lifeloop recorded one. */
  command: string | null;
  /** The commands that it proves. Null on an older proof, which proves just its own. */
  satisfies: string[] | null;
  /** What a well-known test runner counted, such as `12 passed, 1 skipped`. */
  totals: string | null;
}

/** What emptying the trash deleted. */
export interface Purged {
  /** The ids of the snapshots that are now gone. */
  purged: string[];
  /** How many snapshots were too recent to delete. */
  kept_count: number;
}

/** What a purge erased, or in a dry run would erase. */
export interface PurgedTurns {
  /** How many turns and expired reservations. */
  purged: number;
  /** How many more stay, since a turn that stays follows from them. */
  kept: number;
  /** What they counted for against chain_max_bytes; null in a dry run. */
  freed_bytes: number | null;
}

/** Says that the entries are gone. */
export interface RangeDropped {
  /** Always ok; a failure is an error instead. */
  status: "ok";
  /** Entry files removed, expired and corrupt ones included. */
  dropped_count: number;
}

/** What a search found. */
export interface Recalled {
  /** The excerpts, laid out for a reader. */
  text: string;
  /** The same as data, the best matches first. */
  excerpts: Excerpt[];
  /** False if nothing holds all of the words. */
  has_every_word: boolean;
  /** True if more was found. */
  truncated: boolean;
  /** What could not be read, and so was not searched. */
  warnings: Diagnostic[];
}

/** The record that a write with an operation_id was committed. */
export interface Receipt {
  /** The id that the write carried. */
  operation_id: string;
  /** The method that was called, such as work.todo.claim. */
  method: string;
  /** A hex digest of its params, which tells a retry from a reused id. */
  request_sha256: string;
  /** The goal's revision that the write made. */
  revision: number;
  /** The first result, without its lease. */
  result: Record<string, unknown>;
}

/** The latest tool calls of a session, or runs of a project. */
export interface RecentCalls {
  /** As many as limit allows, newest first. */
  calls: ListedCall[];
  /** True if there are older calls. */
  truncated: boolean;
}

/** What the journal now holds. */
export interface Recorded {
  /** Each entry's id, in the order given. */
  entry_ids: string[];
}

/** Where the recording of a stream stands. */
export interface Recording {
  /** recording wants more events, stored is final, and released will never be stored. */
  state: "recording" | "released" | "stored";
  /** The envelope of the error that kept it from being stored, if one did. */
  storage_error: Record<string, unknown> | null;
}

/** What to do about a turn after a crash. */
export interface Recovery {
  /** Use its result, go on from phase, check an effect in doubt, or begin a new turn. */
  action: "begin_again" | "continue" | "read_back" | "reuse_result";
  /** The first phase that is not done; null once the turn is committed. */
  phase: string | null;
  /** The same advice, in words for an agent or a person. */
  reason: string;
  /** The agent must claim the todo before it goes on. */
  needs_claim: boolean;
  /** The turn as it is stored, with its checkpoints and its intent. */
  turn: Turn;
}

/** One tool call: give tool_use_id or match. */
export interface Reference {
  /** The call's id, as notebook.evidence lists it. */
  tool_use_id?: string | null;
  /** The latest call with a command that starts with this. */
  match?: string | null;
  /** The session whose log holds the call; with no transcript either, a `lifeloop run`. */
  session_id?: string | null;
  /** The session's log file, if Lifeloop does not know it. */
  transcript?: string | null;
}

/** What a repair found and did. All is empty if there was nothing for it to mend. */
export interface Repaired {
  /** How many problems were mended, listed or not. */
  problem_count: number;
  /** The first 1000 of problem_count. */
  problems: Problem[];
  /** Where the damaged files are now. */
  kept_aside: string[];
  /** How many of the backup's things filled a gap. */
  imported: number;
  /** What neither the store nor the backup could give. */
  lost: Loss[];
  /** All this, laid out for a reader. */
  text: string;
}

/** Something that the user asked for. */
export interface Requirement {
  /** What was amiss, but did not stop the call. */
  warnings?: Diagnostic[];
  /** Its name in the ledger, such as REQ-001. */
  requirement_id: string;
  /** Whether it is still open, is confirmed, or no longer applies. */
  status: "confirmed" | "dropped" | "open";
  /** The user's words, verbatim. */
  text: string;
  /** Where the user said it; null if that was not recorded. */
  source: Attribution | null;
  /** True if it has moved from the ledger to the archive. Default: `false`. */
  evicted?: boolean;
  /** The worktree whose own ledger holds it, if one does. */
  checkout?: string | null;
}

/** One page of the requirements. */
export interface RequirementPage {
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** Those on this page, oldest first. */
  requirements: Requirement[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** What a backend must support to take the conversation. An empty set is left out. */
export interface Requirements {
  /** Features that it uses, such as tools or vision. */
  capabilities?: readonly string[];
  /** Providers' own forms in which its ordinary items are written. */
  item_dialects?: readonly Dialect[];
  /** Providers' own forms in which its reasoning is written. */
  reasoning_dialects?: readonly Dialect[];
  /** Providers' own forms in which its compacted history is written. */
  compaction_dialects?: readonly Dialect[];
  /** Vendors' own kinds of item that it holds. */
  extension_types?: readonly ExtensionType[];
}

/** An id that is set aside for a response. */
export interface Reserved {
  /** The id to give the client, and to commit the turn under. */
  response_id: string;
}

/** A request that needs no previous_response_id, and what to store its turn with. */
export interface Resolved {
  /** How many stored turns it holds. */
  chain_depth: number;
  /** The size of its stored turns and the new input, which max_bytes bounds. */
  total_bytes: number;
  /** That of the newest turn that is provider-bound, else of the newest. */
  lineage: Lineage;
  /** What a backend must support to take all of it. */
  requirements: Requirements;
  /** What holds for one backend and model alone, newest first. */
  native_requirements: NativeRequirement[];
  /** The body with the history in its input, ready for a stateless backend. */
  request: Record<string, unknown>;
  /** Pass this on to the commit or the recorder. */
  previous_response_id: string | null;
  /** This turn's own input; pass it on too. */
  input_items: unknown[];
}

/** One stored turn, without those before it. */
export interface ResponseRecord {
  /** The id that a later turn gives as previous_response_id. */
  response_id: string;
  /** Its place in its chain; the first turn is 1. */
  chain_depth: number;
  /** The turn before; null for the first of a chain. */
  previous_response_id: string | null;
  /** Whether the model finished, or was cut short. */
  status: "completed" | "incomplete";
  /** This turn's own input, without the history. */
  input_items: unknown[];
  /** What the model produced. */
  output_items: unknown[];
  /** Where it is kept, and for how long. */
  policy: Policy;
  /** When it stops resolving, in Unix seconds; null for never. */
  expires_at_epoch_s: number | null;
  /** Its size, with any input that other turns share. */
  size_bytes: number;
  /** What produced it. */
  lineage: Lineage;
  /** What a backend must support to take it. */
  requirements: Requirements;
  /** What in it holds for one backend and model alone. */
  native_requirements: NativeRequirement[];
  /** The provider's own handles; empty unless it is connection_local. */
  native_references: NativeReference[];
  /** The rest of the response, if it was stored with the turn. */
  response_fields: Record<string, unknown> | null;
}

/** What a reviewer needs in order to judge one todo. */
export interface Review {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** The revision of the source that was read. */
  revision: number;
  /** The kind of store that the goal's todos were read from. */
  source_of_truth: "markdown" | "postgresql" | "sqlite";
  /** Always false: editing a summary never changes the goal. */
  projection_is_writable: boolean;
  /** The groups of methods that do change the goal. */
  write_apis: string[];
  /** The first few, for a Markdown source. */
  warnings: Diagnostic[];
  /** Its format. Fields are added under one version. */
  schema_version: string;
  /** When it was made, in ISO 8601. What it shows may be older. */
  generated_at: string | null;
  /** The todo under review, with its criteria. */
  todo: Todo;
  /** Its required commands that have no proof which still applies. */
  unmet_commands: string[];
  /** Its statements that are not signed off, or were for other files. */
  unmet_sign_offs: string[];
  /** Each piece of its evidence with whether it still applies, oldest first. */
  evidence: EvidenceCheck[];
  /** The latest 20 runs that concern it, newest first. */
  runs: Run[];
  /** True if there are older runs. */
  truncated: boolean;
  /** The decided gates that held it. */
  answers: Answer[];
  /** What it changed; null if that is unknown. */
  changes: Changes | null;
  /** Where its work is; null unless it is done and changed something. */
  landing: Landing | null;
}

/** An operator's judgement of a run. */
export interface Reward {
  /** The person who judged. */
  operator_id: string;
  /** What the operator thinks of the run. */
  rating: "mixed" | "negative" | "neutral" | "positive";
  /** Their reason, if they gave one. */
  note: string | null;
  /** When it was recorded, in Unix seconds. */
  recorded_at_epoch_s: number;
}

/** An agent's account of one round of work. */
export interface Run {
  /** The run's name in its goal, such as run_15. */
  run_id: string;
  /** The goal's revision at which it was recorded. */
  revision: number;
  /** When it was recorded, in Unix seconds. */
  recorded_at_epoch_s: number;
  /** The agent that gave the account. */
  agent_id: string;
  /** What happened, in the agent's words. */
  summary: string;
  /** How the agent says that it went. */
  outcome: "blocked" | "failed" | "no_progress" | "progress";
  /** The todo that it concerned, if any. */
  todo_id: string | null;
  /** The turn that it was part of, if any. */
  turn_id: string | null;
  /** What the agent said should follow, if anything. */
  next_action: string | null;
  /** Operators' judgements of it, oldest first. */
  rewards: Reward[];
  /** What the agent kept out of projections; absent without include_private. */
  private?: Record<string, unknown> | null;
}

/** One page of a goal's runs. */
export interface RunPage {
  /** Those on this page, oldest first. */
  runs: Run[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** A run or a reward, which is on disk. */
export interface RunWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The run's name in its goal, such as run_15. */
  run_id: string;
}

/** Whose records these are. All four must match exactly, and one must be given. */
export interface Scope {
  /** The customer or organization, which should come from authentication. */
  tenant_id?: string | null;
  /** The user or API key that made the request. */
  principal_id?: string | null;
  /** Narrows the scope to a session. */
  session_id?: string | null;
  /** Narrows the scope to a connection. */
  connection_id?: string | null;
}

/** The settings that flags, variables and defaults came to. */
export interface SettingsInForce {
  /** The folder that holds everything but the notebooks. */
  state_dir: string;
  /** The largest blob that continuation.put stores. */
  max_blob_bytes: number;
  /** The PostgreSQL URL, without its password or parameters; null on SQLite. */
  database_url: string | null;
}

/** An entry that could not be read. */
export interface SkippedKey {
  /** The entry's name in its thread. */
  key: string;
  /** What is wrong with its file. */
  reason: string;
}

/** The files that one clearing moved to the trash. */
export interface Snapshot {
  /** What was amiss, but did not stop the call. */
  warnings?: Diagnostic[];
  /** What notebook.trash.restore takes; null if there was nothing to clear. */
  snapshot_id: string | null;
  /** Their paths, relative to the `.crewhaus/` folder or the tenant's. */
  files: string[];
}

/** Where in a session the user said something. */
export interface Source {
  /** The session in which the user said it. */
  session_id: string;
  /** The turn; else the latest in the session's log. */
  turn?: number | null;
}

/** A charge to the goal's quota, which is on disk. */
export interface Spent {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The turn's name in its goal, such as turn_12. */
  turn_id: string;
  /** What the last 24 hours leave of the quota; at 0, no turn begins. */
  slots_left: number;
}

/** One thing to do in a plan. */
export interface Step {
  /** Its place in the plan, counting from 1. */
  step: number;
  /** How far it has come: claimed is said to be done, proven is shown to be. */
  status: "claimed" | "in_progress" | "open" | "proven";
  /** What is to be done, in one line. */
  text: string;
  /** The verified calls that were cited for it. */
  proofs: Proof[];
  /** The command that must prove it; absent if any may. */
  command?: string | null;
}

/** A turn that is now stored. */
export interface Stored {
  /** The id that a later turn gives as previous_response_id. */
  response_id: string;
  /** Its place in its chain; the first turn is 1. */
  chain_depth: number;
}

/** Says that the thread is gone. */
export interface ThreadDropped {
  /** Always ok; a failure is an error instead. */
  status: "ok";
  /** Entry files removed, expired and corrupt ones included. */
  dropped_count: number;
}

/** One page of the threads. */
export interface ThreadPage {
  /** Those on this page, sorted by name. */
  threads: ThreadSummary[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** What one thread holds on disk. */
export interface ThreadSummary {
  /** Its name, which the other continuation methods take. */
  thread: string;
  /** Live entries: those that continuation.list shows. */
  entry_count: number;
  /** Entries past their ttl_s, which continuation.gc would remove. */
  expired_count: number;
  /** Entries whose files cannot be read. */
  damaged_count: number;
  /** The live entries' blobs, added up. */
  size_bytes: number;
  /** The newest write, live or expired, in Unix seconds; null if none. */
  last_written_at_epoch_s: number | null;
}

/** A piece of work in a goal, or a gate that waits for a person's decision. */
export interface Todo {
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** What is to be done or, for a gate, decided. */
  text: string;
  /** Who does it. A user's todo is never claimed. */
  role: "agent" | "user";
  /** How soon it is wanted; P0 comes first. */
  priority: "P0" | "P1" | "P2" | "P3" | "P4";
  /** What it was last set to; state tells the kinds of open apart. */
  status: "blocked" | "deferred" | "done" | "open" | "superseded";
  /** Where it stands right now, given its lease and what it waits for. */
  state: "blocked" | "deferred" | "done" | "gate" | "leased" | "ready" | "superseded" | "user" | "waiting";
  /** The goal's revision when this last changed. */
  revision: number;
  /** The todos and gates that must be done first, finished or not. */
  depends_on: string[];
  /** Who has a live lease on it; null if nobody has. */
  holder: Holder | null;
  /** Paths or globs that it changes. Overlapping todos are never leased at once. */
  write_scopes: string[];
  /** The agents that may not claim it. */
  excluded_agent_ids: string[];
  /** The commands that need a proof before it can be completed. */
  commands: string[];
  /** The statements that an operator must sign off before it is done. */
  sign_offs: string[];
  /** For each statement that is signed off, the operator who did so. */
  signed_off_by: Record<string, string>;
  /** The latest words left for whoever works on it, if any. */
  note: string | null;
  /** The todo that replaced it, if one did. */
  superseded_by: string | null;
  /** Who completed it, or last decided the gate. */
  finished_by: string | null;
  /** The one agent that may claim it next. */
  assigned_to?: string | null;
  /** On a gate that is an agent's question: who asked. */
  asked_by?: string | null;
  /** The work is finished but for a sign-off. Default: `false`. */
  awaits_sign_off?: boolean;
  /** It is superseded, and nothing replaces it. Default: `false`. */
  cancelled?: boolean;
  /** What its plan file says, if a later note replaced that. */
  plan_note?: string | null;
}

/** A todo or a gate, with its evidence. */
export interface TodoDetail {
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** What is to be done or, for a gate, decided. */
  text: string;
  /** Who does it. A user's todo is never claimed. */
  role: "agent" | "user";
  /** How soon it is wanted; P0 comes first. */
  priority: "P0" | "P1" | "P2" | "P3" | "P4";
  /** What it was last set to; state tells the kinds of open apart. */
  status: "blocked" | "deferred" | "done" | "open" | "superseded";
  /** Where it stands right now, given its lease and what it waits for. */
  state: "blocked" | "deferred" | "done" | "gate" | "leased" | "ready" | "superseded" | "user" | "waiting";
  /** The goal's revision when this last changed. */
  revision: number;
  /** The todos and gates that must be done first, finished or not. */
  depends_on: string[];
  /** Who has a live lease on it; null if nobody has. */
  holder: Holder | null;
  /** Paths or globs that it changes. Overlapping todos are never leased at once. */
  write_scopes: string[];
  /** The agents that may not claim it. */
  excluded_agent_ids: string[];
  /** The commands that need a proof before it can be completed. */
  commands: string[];
  /** The statements that an operator must sign off before it is done. */
  sign_offs: string[];
  /** For each statement that is signed off, the operator who did so. */
  signed_off_by: Record<string, string>;
  /** The latest words left for whoever works on it, if any. */
  note: string | null;
  /** The todo that replaced it, if one did. */
  superseded_by: string | null;
  /** Who completed it, or last decided the gate. */
  finished_by: string | null;
  /** The one agent that may claim it next. */
  assigned_to?: string | null;
  /** On a gate that is an agent's question: who asked. */
  asked_by?: string | null;
  /** The work is finished but for a sign-off. Default: `false`. */
  awaits_sign_off?: boolean;
  /** It is superseded, and nothing replaces it. Default: `false`. */
  cancelled?: boolean;
  /** What its plan file says, if a later note replaced that. */
  plan_note?: string | null;
  /** All that was recorded for it, oldest first, whether or not it still applies. */
  evidence: Evidence[];
}

/** One page of a goal's todos. */
export interface TodoPage {
  /** The goal's revision when this was read. */
  revision: number;
  /** Those on this page, in the method's order. */
  todos: Todo[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** A change to a todo, which is on disk. */
export interface TodoWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The todo's or gate's name in its goal, such as todo_7. */
  todo_id: string;
  /** Where the todo stands after this write. */
  status: "blocked" | "deferred" | "done" | "open" | "superseded";
  /** The ids of the evidence that this call recorded, if any. */
  evidence_ids: string[];
}

/** One page of the trash. */
export interface TrashPage {
  /** Those on this page, oldest first. */
  snapshots: Snapshot[];
  /** Pass this as cursor for more; null on the last page. */
  next_cursor: string | null;
}

/** One agent's attempt at a todo, in phases that survive a crash. */
export interface Turn {
  /** The turn's name in its goal, such as turn_12. */
  turn_id: string;
  /** The agent that began it. */
  agent_id: string;
  /** The todo that it works on. */
  todo_id: string;
  /** It is committed once every phase is done; stopped and failed end it early. */
  status: "committed" | "failed" | "running" | "stopped";
  /** The names of all its phases, in order. */
  phases: string[];
  /** The results of the phases done, in order. */
  checkpoints: Record<string, unknown>[];
  /** An effect of the next phase whose outcome is unknown; null if there is none. */
  intent: Record<string, unknown> | null;
}

/** A change to a turn, which is on disk. */
export interface TurnWritten {
  /** The goal's revision that this write made; every write adds one. */
  revision: number;
  /** True if this is the stored result of an earlier call. */
  replayed: boolean;
  /** What was amiss, but did not stop the call. */
  warnings: Diagnostic[];
  /** The turn's name in its goal, such as turn_12. */
  turn_id: string;
  /** It is committed once every phase is done; stopped and failed end it early. */
  status: "committed" | "failed" | "running" | "stopped";
  /** The first phase that is not done; null once the turn is committed. */
  next_phase: string | null;
}

/** What was taken out of the briefs. */
export interface Unpinned {
  /** How many entries with those words were pinned. */
  unpinned: number;
}

/** Says that the goal's Markdown summary was written again. */
export interface Workbench {
  /** The goal's name, as other calls take it. */
  goal_id: string;
  /** The revision of the source that was read. */
  revision: number;
  /** The kind of store that the goal's todos were read from. */
  source_of_truth: "markdown" | "postgresql" | "sqlite";
  /** Always false: editing a summary never changes the goal. */
  projection_is_writable: boolean;
  /** The groups of methods that do change the goal. */
  write_apis: string[];
  /** The first few, for a Markdown source. */
  warnings: Diagnostic[];
  /** Its format. Fields are added under one version. */
  schema_version: string;
  /** When it was made, in ISO 8601. What it shows may be older. */
  generated_at: string | null;
  /** The file that holds the summary. */
  path: string;
}

/** Says that the blob is on disk. */
export interface Written {
  /** Always ok; a failure is an error instead. */
  status: "ok";
  /** When the entry was last written, in Unix seconds. */
  written_at_epoch_s: number;
}

/** @internal Whether each method is safe to repeat, and where its bytes are. */
export const METHODS: Record<
  MethodName,
  { isRead: boolean; paramsBytes?: string[][]; resultBytes?: string[][] }
> = {
  "continuation.put": { isRead: false, paramsBytes: [["blob"]] },
  "continuation.get": { isRead: true, resultBytes: [["blob"]] },
  "continuation.drop": { isRead: false },
  "continuation.list": { isRead: true, resultBytes: [["keys", "blob"]] },
  "continuation.drop_thread": { isRead: false },
  "continuation.append": { isRead: false, paramsBytes: [["blob"]] },
  "continuation.drop_range": { isRead: false },
  "continuation.stat": { isRead: true },
  "continuation.threads": { isRead: true },
  "continuation.gc": { isRead: false },
  "notebook.show": { isRead: true },
  "notebook.focus.set": { isRead: false },
  "notebook.requirement.add": { isRead: false },
  "notebook.requirement.update": { isRead: false },
  "notebook.requirement.list": { isRead: true },
  "notebook.plan.create": { isRead: false },
  "notebook.plan.get": { isRead: true },
  "notebook.plan.activate": { isRead: false },
  "notebook.step.add": { isRead: false },
  "notebook.step.update": { isRead: false },
  "notebook.step.prove": { isRead: false },
  "notebook.goal.create": { isRead: false },
  "notebook.goal.update": { isRead: false },
  "notebook.goal.prove": { isRead: false },
  "notebook.evidence": { isRead: true },
  "notebook.handoff": { isRead: false },
  "notebook.clear": { isRead: false },
  "notebook.trash.list": { isRead: true },
  "notebook.trash.restore": { isRead: false },
  "notebook.trash.purge": { isRead: false },
  "work.goal.create": { isRead: false },
  "work.goal.update": { isRead: false },
  "work.goal.close": { isRead: false },
  "work.goal.reopen": { isRead: false },
  "work.goal.get": { isRead: true },
  "work.goal.list": { isRead: true },
  "work.plan.load": { isRead: false },
  "work.workbench": { isRead: false },
  "work.markdown.read": { isRead: true },
  "work.cutover.preview": { isRead: true },
  "work.cutover.apply": { isRead: false },
  "work.agent.register": { isRead: false },
  "work.todo.add": { isRead: false },
  "work.todo.update": { isRead: false },
  "work.todo.supersede": { isRead: false },
  "work.todo.reopen": { isRead: false },
  "work.todo.assign": { isRead: false },
  "work.todo.cancel": { isRead: false },
  "work.todo.free": { isRead: false },
  "work.todo.accept": { isRead: false },
  "work.todo.diff": { isRead: true },
  "work.todo.get": { isRead: true },
  "work.todo.history": { isRead: true },
  "work.todo.list": { isRead: true },
  "work.todo.ready": { isRead: true },
  "work.todo.claim": { isRead: false },
  "work.todo.renew": { isRead: false },
  "work.todo.release": { isRead: false },
  "work.todo.hand_over": { isRead: false },
  "work.todo.ask": { isRead: false },
  "work.todo.complete": { isRead: false },
  "work.todo.sign_off": { isRead: false },
  "work.gate.create": { isRead: false },
  "work.gate.decide": { isRead: false },
  "work.evidence.add": { isRead: false },
  "work.evidence.observe": { isRead: false },
  "work.evidence.check": { isRead: true },
  "work.turn.begin": { isRead: false },
  "work.turn.intend": { isRead: false },
  "work.turn.checkpoint": { isRead: false },
  "work.turn.read_back": { isRead: false },
  "work.turn.end": { isRead: false },
  "work.turn.recover": { isRead: true },
  "work.turn.spend": { isRead: false },
  "work.run.add": { isRead: false },
  "work.run.reward": { isRead: false },
  "work.run.list": { isRead: true },
  "work.event.list": { isRead: true },
  "work.receipt.get": { isRead: true },
  "work.agent.view": { isRead: true },
  "work.status": { isRead: true },
  "work.review": { isRead: true },
  "work.graph": { isRead: true },
  "work.freshness": { isRead: true },
  "work.board": { isRead: true },
  "work.goal.archive": { isRead: false },
  "chain.reserve": { isRead: false },
  "chain.commit": { isRead: false, paramsBytes: [["native_references", "opaque"]] },
  "chain.get": { isRead: true, resultBytes: [["native_references", "opaque"]] },
  "chain.delete": { isRead: false },
  "chain.materialize": { isRead: true },
  "chain.resolve": { isRead: true },
  "chain.record": { isRead: false, paramsBytes: [["native_references", "opaque"]] },
  "chain.release": { isRead: false },
  "chain.close": { isRead: false },
  "chain.list": { isRead: true },
  "chain.purge": { isRead: false },
  "journal.record": { isRead: false },
  "journal.list": { isRead: true },
  "journal.sessions": { isRead: true },
  "journal.pin": { isRead: false },
  "journal.unpin": { isRead: false },
  "journal.import": { isRead: false },
  "journal.forget": { isRead: false },
  "resume": { isRead: true },
  "recall": { isRead: true },
  "check": { isRead: true },
  "repair": { isRead: false },
  "export": { isRead: false },
  "import": { isRead: false },
  "adopt": { isRead: false },
  "sidecar.info": { isRead: true },
  "rpc.discover": { isRead: true },
};
